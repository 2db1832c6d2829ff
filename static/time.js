/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const SECONDS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3_600], ["minute", 60]];
const words = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** @returns {void} */
export function showRelativeTimes() {
  for (const element of document.querySelectorAll("time")) {
    const at = new Date(element.dateTime);
    const seconds = (at.getTime() - Date.now()) / 1000;
    const unit = SECONDS.find(([, length]) => Math.abs(seconds) >= length);
    element.textContent = unit ? words.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
    element.title = at.toLocaleString();
  }
}

/**
 * For what is still running.
 * @returns {void}
 */
export function showElapsed() {
  for (const element of document.querySelectorAll("[data-since]")) {
    const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(element.getAttribute("data-since") ?? "")) / 1000));
    element.textContent = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  }
}
