// Keeps a page current: on each `changed` event it fetches itself and swaps the regions that differ.

import { catchUpLogs, hearLog } from "./log.js";
import { showElapsed, showRelativeTimes } from "./time.js";

const SHORTEST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 15_000;
const LONGEST_PRESS_MS = 3000;

/** Each region's markup as the server last sent it. @type {Map<string, string>} */
const rendered = new Map();
let isFetching = false;
let isOutdated = false;
/** Settles once no pointer is down. @type {Promise<unknown>} */
let clickEnded = Promise.resolve();

/**
 * @param {string} address
 * @returns {void}
 */
export function stayLive(address) {
  for (const region of document.querySelectorAll("[data-live]")) rendered.set(region.id, region.outerHTML);
  /** @type {EventSource | undefined} */
  let source;
  let pause = SHORTEST_PAUSE_MS;
  const connect = () => {
    source?.close();
    // A browser allows few connections to one server, so a tab that nobody sees gives its own up.
    if (document.hidden) return;
    source = new EventSource(address);
    source.addEventListener("open", () => {
      pause = SHORTEST_PAUSE_MS;
      catchUpLogs();
    });
    source.addEventListener("changed", refresh);
    source.addEventListener("log", ({ data }) => hearLog(JSON.parse(data)));
    source.addEventListener("region", ({ data }) => swapAll(JSON.parse(data)));
    source.addEventListener("error", () => {
      source?.close();
      setTimeout(connect, pause);
      pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
      refresh();
    });
  };
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("pointerdown", holdSwaps);
  connect();
}

/**
 * A button that is replaced between press and release is never clicked.
 * @returns {void}
 */
function holdSwaps() {
  clickEnded = new Promise((resolve) => {
    // The click follows `pointerup` in the same task. A native menu can swallow `pointerup`, hence the time limit.
    document.addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    setTimeout(resolve, LONGEST_PRESS_MS);
  });
}

/** @returns {Promise<void>} */
async function refresh() {
  isOutdated = true;
  if (isFetching) return;
  isFetching = true;
  while (isOutdated) {
    isOutdated = false;
    // If the server is away, the next connection begins with another `changed`.
    const response = await fetch(location.href).catch(() => undefined);
    // Signed out, or the page is gone: its last status must not stand as if it were current.
    if (response?.redirected || response?.status === 403 || response?.status === 404) return location.replace(response.url);
    await swapAll((await response?.text().catch(() => "")) ?? "");
  }
  isFetching = false;
}

/**
 * @param {string} markup
 * @returns {Promise<void>}
 */
async function swapAll(markup) {
  await clickEnded;
  for (const region of new DOMParser().parseFromString(markup, "text/html").querySelectorAll("[data-live]")) swap(region);
  showRelativeTimes();
  showElapsed();
}

/**
 * Replaces a region, and keeps what the person had unfolded, typed and focused in it.
 * @param {Element} fresh
 * @returns {void}
 */
function swap(fresh) {
  const old = document.getElementById(fresh.id);
  if (!old || rendered.get(fresh.id) === fresh.outerHTML) return;
  // A region that is also pushed can be overtaken by a slow fetch.
  if (Number(fresh.getAttribute("data-version")) < Number(old.dataset.version)) return;
  rendered.set(fresh.id, fresh.outerHTML);
  const focused = old.contains(document.activeElement) ? document.activeElement?.id : undefined;
  old.replaceWith(fresh);
  for (const before of old.querySelectorAll("details[id], input[id], textarea[id]")) {
    const after = document.getElementById(before.id);
    if (before instanceof HTMLDetailsElement && after instanceof HTMLDetailsElement) after.open = before.open;
    // The field itself is kept, with its text and its caret.
    else after?.replaceWith(before);
  }
  for (const output of fresh.querySelectorAll(".console")) output.scrollTop = output.scrollHeight;
  if (fresh.getAttribute("data-unfold") === "true" && old.dataset.unfold !== "true") fresh.parentElement?.setAttribute("open", "");
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}
