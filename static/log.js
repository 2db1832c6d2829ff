// A run's logs: opening them, linking to their lines, and searching them.

import { Viewer } from "./viewer.js";

/** By phase. @type {Map<string, Viewer>} */
const viewers = new Map();

/** @returns {void} */
export function enableLogs() {
  for (const element of document.querySelectorAll("[data-log]")) {
    const fold = element.closest("details");
    if (!(element instanceof HTMLElement) || !fold) continue;
    const viewer = new Viewer(element);
    viewers.set(viewer.phase, viewer);
    const open = () => {
      const failure = fold.querySelector("summary")?.dataset.failureAt;
      if (fold.open) viewer.open(failure === undefined ? undefined : Number(failure));
    };
    fold.addEventListener("toggle", open);
    enableTools(viewer, fold);
    if (!location.hash.match(`^#${viewer.phase}-\\d+$`)) open();
  }
  followLink(location.hash);
  addEventListener("hashchange", () => followLink(location.hash));
  // Following the same link twice changes no hash.
  document.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLAnchorElement && target.getAttribute("href") === location.hash) followLink(location.hash);
  });
}

/**
 * @param {{ phase: string, window: import("./viewer.js").Stretch }} news
 * @returns {void}
 */
export function hearLog({ phase, window }) {
  viewers.get(phase)?.hear(window);
}

/**
 * For what was written while the page was not listening.
 * @returns {void}
 */
export function catchUpLogs() {
  for (const viewer of viewers.values()) viewer.catchUp();
}

/**
 * @param {string} hash
 * @returns {Promise<void>}
 */
async function followLink(hash) {
  const [, phase, offset] = hash.match(/^#(\w+)-(\d+)$/) ?? [];
  const viewer = viewers.get(phase);
  if (!viewer) return;
  viewer.element.closest("details")?.setAttribute("open", "");
  await viewer.show(Number(offset));
  viewer.element.scrollIntoView({ block: "nearest" });
}

/**
 * @param {Viewer} viewer
 * @param {HTMLElement} fold
 * @returns {void}
 */
function enableTools(viewer, fold) {
  const [field, status] = [fold.querySelector("input"), fold.querySelector("output")];
  if (!field || !status) return;
  /** @type {{ text: string, hits: number[], next: number | null, at: number }} */
  let search = { text: "", hits: [], next: 0, at: -1 };
  field.addEventListener("input", () => {
    search = { text: field.value, hits: [], next: 0, at: -1 };
    status.value = "";
  });
  field.form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [tool, mine] = [event.submitter?.getAttribute("value"), search];
    if (tool === "start") return viewer.show(0);
    if (tool === "end") return viewer.showEnd();
    if (!mine.text.trim()) return;
    if (mine.next !== null && mine.at + 1 >= mine.hits.length) {
      status.value = "Searching…";
      const response = await fetch(`${viewer.source}/search?${new URLSearchParams({ q: mine.text, from: String(mine.next) })}`).catch(() => undefined);
      if (!response?.ok) return void (status.value = "The search failed");
      const { hits, next } = await response.json();
      if (mine.hits.at(-1) !== hits.at(-1)) mine.hits.push(...hits);
      mine.next = next;
    }
    if (mine !== search) return;
    if (mine.hits.length === 0) {
      // A log that is still growing may have it later.
      mine.next = 0;
      return void (status.value = "Not found");
    }
    mine.at = (tool === "previous" ? Math.max(mine.at, 0) + mine.hits.length - 1 : mine.at + 1) % mine.hits.length;
    await viewer.show(mine.hits[mine.at]);
    status.value = `${mine.at + 1} of ${mine.hits.length}${mine.next === null ? "" : "+"}`;
  });
}
