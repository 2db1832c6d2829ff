// The few controls that need a script: confirmations, copy buttons and menus.

/** @returns {void} */
export function enableControls() {
  document.addEventListener("submit", (event) => {
    const asking = event.submitter?.closest("[data-confirm]");
    if (asking instanceof HTMLElement && !confirm(asking.dataset.confirm)) event.preventDefault();
  });
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element)) return;
    closeMenus(target.closest(".menu"));
    if (target.matches("[data-copy]")) copy(target);
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") closeMenus(null);
  });
}

/**
 * @param {Element | null} except
 * @returns {void}
 */
function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu !== except) menu.removeAttribute("open");
  }
}

/**
 * @param {Element} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const source = button.previousElementSibling;
  if (!source) return;
  // Over plain http there is no clipboard, and the selection is what remains to copy from.
  getSelection()?.selectAllChildren(source);
  if (!isSecureContext) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
}
