// Fetches the diff of a row that came without one, when the row is opened.

/** @returns {void} */
export function enableChanges() {
  // `toggle` does not bubble.
  document.addEventListener("toggle", ({ target }) => target instanceof HTMLDetailsElement && target.open && fill(target), true);
  document.querySelector(".resource:target")?.setAttribute("open", "");
  for (const output of document.querySelectorAll(".console")) output.scrollTop = output.scrollHeight;
}

/**
 * If it fails, the link stays, and leads to the same diff.
 * @param {HTMLDetailsElement} row
 * @returns {Promise<void>}
 */
async function fill(row) {
  if (row.matches(".step")) row.querySelector(".console")?.scrollTo(0, Number.MAX_SAFE_INTEGER);
  const link = row.querySelector("a[data-fetch]");
  if (!(link instanceof HTMLAnchorElement)) return;
  const markup = await fetch(link.href).then((response) => response.text(), () => "");
  const diff = new DOMParser().parseFromString(markup, "text/html").getElementById(row.id)?.querySelector("ul.diff");
  if (diff) link.replaceWith(diff);
}
