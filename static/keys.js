// Moving about with single keys. None of them changes anything.

/** @type {Record<string, () => void>} */
const KEYS = {
  j: () => move("[data-stop]", 1),
  k: () => move("[data-stop]", -1),
  f: () => move("[data-failure]", 1, true),
  g: () => find("[data-key=g]")?.click(),
  c: comment,
  "/": () => (find(".log-tools input", document.activeElement?.closest(".phase[open]") ?? null) ?? find("[data-filter], [type=search]"))?.focus(),
  "?": () => document.querySelector("dialog")?.showModal(),
};

/** @returns {void} */
export function enableKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.target instanceof HTMLElement && event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
    } else if (Object.hasOwn(KEYS, event.key)) {
      event.preventDefault();
      KEYS[event.key]();
    }
  });
}

/**
 * @param {string} selector
 * @param {ParentNode | null | undefined} within
 * @returns {HTMLElement | undefined}
 */
function find(selector, within = document.body) {
  const found = within?.querySelector(selector);
  return found instanceof HTMLElement ? found : undefined;
}

/**
 * Focuses the next of these after whatever has the focus.
 * @param {string} selector
 * @param {1 | -1} direction
 * @param {boolean} wraps
 * @returns {void}
 */
function move(selector, direction, wraps = false) {
  const stops = [...document.querySelectorAll(selector)].filter((stop) => stop.checkVisibility());
  if (direction < 0) stops.reverse();
  const ahead = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const next = stops.find((stop) => (document.activeElement?.compareDocumentPosition(stop) ?? 0) & ahead) ?? (wraps ? stops[0] : undefined);
  if (next instanceof HTMLElement || next instanceof SVGElement) next.focus();
}

/** @returns {void} */
function comment() {
  const row = document.activeElement?.closest(".resource");
  const reply = find("[data-reply]", row ?? null);
  if (reply) for (const fold of [row, reply]) fold?.setAttribute("open", "");
  (reply ? find("textarea", reply) : find("#remark"))?.focus();
}
