// Appends a run's log as it arrives.

/** @typedef {{ tone: string, text: string }} Line */
/** @typedef {{ phase: string, end: number, skipped: boolean, lines: Line[] }} Piece */

/** The browser lays out only the blocks that are in view. */
const LINES_A_BLOCK = 200;
const MOST_BLOCKS = 150;
/** @type {Line} */
const SKIPPED = { tone: "warning", text: "Earlier lines are in the download." };

/** How far each log has been read, for resuming. */
export const logOffsets = new URLSearchParams();

/** The logs in which someone has scrolled up, and which therefore do not follow their end. @type {Set<Element>} */
const paused = new Set();

for (const log of document.querySelectorAll("[data-log]")) {
  let top = 0;
  log.addEventListener("scroll", () => {
    if (log.scrollHeight - log.scrollTop - log.clientHeight < 8) paused.delete(log);
    else if (log.scrollTop < top) paused.add(log);
    top = log.scrollTop;
  });
  log.closest("details")?.addEventListener("toggle", () => follow(log));
}

/**
 * @param {Piece} piece
 * @returns {void}
 */
export function showLog({ phase, end, skipped, lines }) {
  logOffsets.set(phase, String(end));
  const log = document.querySelector(`[data-log="${phase}"]`);
  if (!log) return;
  for (const line of skipped ? [SKIPPED, ...lines] : lines) {
    const last = log.lastElementChild;
    const block = last && last.childElementCount < LINES_A_BLOCK ? last : log.appendChild(document.createElement("div"));
    block.append(paragraph(line));
  }
  if (log.childElementCount > MOST_BLOCKS) {
    while (log.childElementCount > MOST_BLOCKS) log.firstElementChild?.remove();
    log.firstElementChild?.prepend(paragraph(SKIPPED));
  }
  follow(log);
}

/**
 * @param {Line} line
 * @returns {HTMLElement}
 */
function paragraph({ tone, text }) {
  const element = document.createElement("p");
  element.dataset.tone = tone;
  element.textContent = text;
  return element;
}

/**
 * @param {Element} log
 * @returns {void}
 */
function follow(log) {
  if (!paused.has(log)) log.scrollTop = log.scrollHeight;
}
