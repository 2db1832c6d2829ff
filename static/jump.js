// Ctrl+K: the jump page's places, in a dialog that follows the typing.

/** @returns {void} */
export function enableJump() {
  const [link, template] = [document.querySelector("a.jump"), document.querySelector("template#jump")];
  if (!(link instanceof HTMLAnchorElement && template instanceof HTMLTemplateElement)) return;
  if (navigator.userAgent.includes("Mac")) link.querySelector("kbd")?.setAttribute("data-keys", "⌘ K");
  /** @type {(event: Event) => void} */
  const begin = (event) => {
    event.preventDefault();
    if (!document.querySelector("dialog[open]")) open(document.importNode(template.content, true), link.href);
  };
  link.addEventListener("click", begin);
  document.addEventListener("keydown", (event) => {
    if ((event.ctrlKey || event.metaKey) && event.key === "k") begin(event);
  });
}

/**
 * @param {DocumentFragment} parts
 * @param {string} address
 * @returns {void}
 */
function open(parts, address) {
  const [dialog, field, list] = [parts.querySelector("dialog"), parts.querySelector("input"), parts.querySelector("div")];
  if (!dialog || !field || !list) return;
  let shown = offer(address, field, list);
  field.addEventListener("input", () => (shown = offer(address, field, list)));
  field.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    // A fast typist means the places for all that they have typed.
    await shown;
    const all = [...list.querySelectorAll("a")];
    const next = all.at((all.findIndex((one) => one.ariaSelected === "true") + step) % all.length);
    if (step) select(field, all, next);
    else next?.click();
  });
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} address
 * @param {HTMLInputElement} field
 * @param {HTMLElement} list
 * @returns {Promise<void>}
 */
async function offer(address, field, list) {
  const q = field.value;
  const markup = await fetch(`${address}?${new URLSearchParams({ q })}`).then((answer) => answer.text()).catch(() => "");
  if (q !== field.value) return;
  const found = new DOMParser().parseFromString(markup, "text/html").getElementById("places");
  const failure = Object.assign(document.createElement("p"), { className: "note", textContent: "The search failed. Reload the page, and try again." });
  list.replaceChildren(...(found?.children ?? [failure]));
  const all = [...list.querySelectorAll("a")];
  for (const one of all) Object.assign(one, { id: `offered-${one.id}`, role: "option", tabIndex: -1 });
  Object.assign(list, { role: all.length ? "listbox" : "status", ariaLabel: "Places" });
  field.ariaExpanded = String(all.length > 0);
  select(field, all, all[0]);
}

/**
 * @param {HTMLInputElement} field
 * @param {HTMLElement[]} all
 * @param {HTMLElement | undefined} chosen
 * @returns {void}
 */
function select(field, all, chosen) {
  for (const one of all) one.ariaSelected = String(one === chosen);
  field.setAttribute("aria-activedescendant", chosen?.id ?? "");
  chosen?.scrollIntoView({ block: "nearest" });
}
