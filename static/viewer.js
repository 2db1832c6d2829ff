// Shows a part of a log of any length. It fetches more as it is scrolled, and drops what is far out of view.

/** @typedef {{ at: number, tone: string, time: string | null, spans: [string, string][] }} Line */
/** @typedef {{ start: number, end: number, length: number, lines: Line[] }} Stretch */

const LINES_A_BLOCK = 200;
const MOST_BLOCKS = 12;
const NEAR_PX = 400;

export class Viewer {
  /** The offsets between which the log is in the page, and its whole length. */
  #start = 0;
  #end = 0;
  #length = 0;
  #isLoaded = false;
  #isFollowing = true;
  /** One thing happens at a time. @type {Promise<void>} */
  #work = Promise.resolve();

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    this.phase = element.dataset.log ?? "";
    this.source = element.dataset.source ?? "";
    let top = 0;
    element.addEventListener("scroll", () => {
      if (this.#below() < 8 && this.#end === this.#length) this.#isFollowing = true;
      else if (element.scrollTop < top) this.#isFollowing = false;
      top = element.scrollTop;
      this.#then(() => this.#extend());
    });
    new ResizeObserver(() => this.#follow()).observe(element);
  }

  /**
   * At the failure if there is one, else at the end.
   * @param {number | undefined} failure
   * @returns {Promise<void>}
   */
  open(failure) {
    return this.#then(async () => {
      if (this.#isLoaded) this.#follow();
      else await (failure === undefined ? this.#loadEnd() : this.#loadAround(failure));
    });
  }

  /**
   * @param {number} offset
   * @returns {Promise<void>}
   */
  show(offset) {
    return this.#then(() => this.#loadAround(offset));
  }

  /** @returns {Promise<void>} */
  showEnd() {
    return this.#then(() => this.#loadEnd());
  }

  /**
   * @param {Stretch} stretch
   * @returns {Promise<void>}
   */
  hear(stretch) {
    return this.#then(() => this.#take(stretch));
  }

  /** @returns {Promise<void>} */
  catchUp() {
    return this.#then(async () => {
      if (this.#isLoaded) await this.#take(await this.#fetch(`from=${this.#end}`));
    });
  }

  /**
   * After a failure the page connects again, and that catches up.
   * @param {() => Promise<void>} task
   * @returns {Promise<void>}
   */
  #then(task) {
    return (this.#work = this.#work.then(task).catch(console.warn));
  }

  /**
   * @param {string} query
   * @returns {Promise<Stretch>}
   */
  async #fetch(query) {
    const stretch = await (await fetch(`${this.source}/lines?${query}`)).json();
    this.#length = Math.max(this.#length, stretch.length);
    return stretch;
  }

  /**
   * @param {Stretch} stretch
   * @returns {Promise<void>}
   */
  async #take(stretch) {
    this.#length = Math.max(this.#length, stretch.length);
    if (!this.#isLoaded) return this.element.checkVisibility() ? this.#loadEnd() : undefined;
    if (!this.#isFollowing && this.element.childElementCount >= MOST_BLOCKS) return;
    if (stretch.start <= this.#end) this.#append(stretch);
    if (this.#isFollowing && this.#end < this.#length) this.#append(await this.#fetch(`from=${this.#end}`));
    if (this.#isFollowing && this.#end < this.#length) await this.#loadEnd();
    this.#follow();
  }

  /** @returns {Promise<void>} */
  async #loadEnd() {
    this.#replace(await this.#fetch(""));
    this.#isFollowing = true;
    this.#follow();
  }

  /**
   * @param {number} offset
   * @returns {Promise<void>}
   */
  async #loadAround(offset) {
    if (!this.#isLoaded || offset < this.#start || offset >= this.#end) {
      const [before, after] = await Promise.all([this.#fetch(`before=${offset}`), this.#fetch(`from=${offset}`)]);
      this.#replace(before);
      this.#append(after);
    }
    this.element.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const line = this.element.querySelector(`[data-at="${offset}"]`);
    if (!(line instanceof HTMLElement)) return;
    line.setAttribute("aria-current", "true");
    this.#isFollowing = false;
    this.element.scrollTop = line.offsetTop - this.element.clientHeight / 3;
  }

  /** @returns {Promise<void>} */
  async #extend() {
    if (this.element.scrollTop < NEAR_PX && this.#start > 0) this.#prepend(await this.#fetch(`before=${this.#start}`));
    else if (this.#below() < NEAR_PX && this.#end < this.#length) this.#append(await this.#fetch(`from=${this.#end}`));
  }

  /**
   * @param {Stretch} stretch
   * @returns {void}
   */
  #replace(stretch) {
    this.element.replaceChildren();
    [this.#start, this.#end, this.#isLoaded] = [stretch.start, stretch.start, true];
    this.#append(stretch);
  }

  /**
   * @param {Stretch} stretch
   * @returns {void}
   */
  #append({ lines, end }) {
    const [log, fresh] = [this.element, lines.filter((line) => line.at >= this.#end).map((line) => this.#paragraph(line))];
    if (fresh.length === 0) return;
    const last = log.lastElementChild;
    (last && last.childElementCount < LINES_A_BLOCK ? last : log.appendChild(document.createElement("div"))).append(...fresh);
    this.#end = end;
    if (log.childElementCount <= MOST_BLOCKS) return;
    this.#keepingPlace(() => log.firstElementChild?.remove());
    this.#start = firstOffset(log);
  }

  /**
   * @param {Stretch} stretch
   * @returns {void}
   */
  #prepend({ lines, start }) {
    const [log, block] = [this.element, document.createElement("div")];
    block.append(...lines.map((line) => this.#paragraph(line)));
    this.#keepingPlace(() => log.prepend(block));
    this.#start = start;
    if (log.childElementCount <= MOST_BLOCKS || !log.lastElementChild) return;
    this.#end = firstOffset(log.lastElementChild);
    log.lastElementChild.remove();
  }

  /**
   * @param {() => void} changeAbove
   * @returns {void}
   */
  #keepingPlace(changeAbove) {
    const fromEnd = this.element.scrollHeight - this.element.scrollTop;
    changeAbove();
    this.element.scrollTop = this.element.scrollHeight - fromEnd;
  }

  /**
   * @param {Line} line
   * @returns {HTMLElement}
   */
  #paragraph({ at, tone, time, spans }) {
    const [paragraph, link] = [document.createElement("p"), document.createElement("a")];
    Object.assign(paragraph.dataset, { at, tone });
    Object.assign(link, { href: `#${this.phase}-${at}`, tabIndex: -1, ariaLabel: "Link to this line" });
    link.dataset.time = time ? new Date(time).toTimeString().slice(0, 8) : "#";
    paragraph.append(link, ...spans.map(([textContent, className]) => (className ? Object.assign(document.createElement("span"), { textContent, className }) : textContent)));
    return paragraph;
  }

  /** @returns {number} */
  #below() {
    return this.element.scrollHeight - this.element.scrollTop - this.element.clientHeight;
  }

  /** @returns {void} */
  #follow() {
    if (this.#isFollowing) this.element.scrollTop = this.element.scrollHeight;
  }
}

/**
 * @param {Element} within
 * @returns {number}
 */
function firstOffset(within) {
  return Number(within.querySelector("[data-at]")?.getAttribute("data-at"));
}
