/** A grid that holds only the tiles near the screen, and fetches only their records, whatever the project's size. */

import { h } from "../../lib/dom.js";

/** @import { ImageRecord } from "../../lib/types.js" */
/** @typedef {(offset: number, limit: number) => Promise<{total: number, items: ImageRecord[]}>} Source */

const PAGE = 100;
const NARROWEST_TILE = 176;
const CAPTION = 32;
const GAP = 14;
const SPARE_ROWS = 2;

export class ImageGrid {
  total = 0;
  #list = h("ul", { class: "tiles", style: { gap: `${GAP}px`, "--caption": `${CAPTION}px` } });
  #sheet = h("div", {}, this.#list);
  element = h("div", { class: "tile-scroller" }, this.#sheet);

  /** @type {Map<number, ImageRecord[]>} */
  #pages = new Map();
  /** Pages that were asked for since the last refresh. Older ones stay on screen until their successors arrive. */
  #asked = new Set();
  /** @type {Map<string, HTMLElement>} */
  #tiles = new Map();
  #shownPages = [0];
  #source;
  #makeTile;
  #counted;

  /**
   * @param {object} options
   * @param {Source} options.source
   * @param {(image: ImageRecord, index: number) => HTMLElement} options.makeTile
   * @param {(total: number) => void} [options.counted] Told how many images the source has, after each fetch.
   * @param {number} [options.scrollTop] Where to start.
   * @param {AbortSignal} options.signal
   */
  constructor({ source, makeTile, counted = () => {}, scrollTop = 0, signal }) {
    this.#source = source;
    this.#makeTile = makeTile;
    this.#counted = counted;
    let start = scrollTop;
    const observer = new ResizeObserver(() => {
      if (!this.element.isConnected) return;
      this.#draw();
      if (start) this.element.scrollTop = start;
      start = 0;
    });
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
    this.element.addEventListener("scroll", () => this.#draw(), { passive: true });
  }

  /** Fetches again what is on screen. */
  async refresh() {
    this.#asked = new Set();
    await Promise.all(this.#shownPages.map((page) => this.#fetch(page)));
  }

  /** Starts from the top, after the source or the look of the tiles has changed. */
  async restart() {
    this.element.scrollTop = 0;
    this.#shownPages = [0];
    this.#pages.clear();
    this.#tiles.clear();
    await this.refresh();
  }

  /** @param {number} page */
  async #fetch(page) {
    const asked = this.#asked.add(page);
    const { total, items } = await this.#source(page * PAGE, PAGE);
    if (asked !== this.#asked) return;
    this.total = total;
    this.#pages.set(page, items);
    this.#counted(total);
    this.#draw();
  }

  #draw() {
    const width = this.#sheet.clientWidth;
    if (width === 0) return;
    const columns = Math.max(2, Math.floor((width + GAP) / (NARROWEST_TILE + GAP)));
    const pitch = Math.round(((width + GAP) / columns - GAP) * 0.75) + CAPTION + GAP;
    this.#sheet.style.height = `${Math.ceil(this.total / columns) * pitch}px`;

    const { scrollTop, clientHeight } = this.element;
    const firstRow = Math.max(0, Math.floor(scrollTop / pitch) - SPARE_ROWS);
    const first = firstRow * columns;
    const end = Math.min(this.total, (Math.ceil((scrollTop + clientHeight) / pitch) + SPARE_ROWS) * columns);
    Object.assign(this.#list.style, {
      gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))`,
      gridAutoRows: `${pitch - GAP}px`,
      paddingTop: `${firstRow * pitch}px`,
    });
    const indices = Array.from({ length: end - first }, (_, offset) => first + offset);
    this.#show(indices);
    this.#shownPages = [...new Set([first, ...indices].map((index) => Math.floor(index / PAGE)))];
    for (const page of this.#shownPages) if (!this.#asked.has(page)) this.#fetch(page);
  }

  /**
   * Tiles that have not changed stay in the document, so they keep their focus and never flicker.
   * @param {number[]} indices
   */
  #show(indices) {
    const tiles = new Map();
    for (const index of indices) {
      const image = this.#pages.get(Math.floor(index / PAGE))?.[index % PAGE];
      const key = JSON.stringify([index, image && { ...image, prepared: null }]);
      tiles.set(
        key,
        this.#tiles.get(key) ?? (image ? this.#makeTile(image, index) : h("li", { class: "tile pending" })),
      );
    }
    const kept = new Set(tiles.values());
    for (const tile of [...this.#list.children]) if (!kept.has(tile)) tile.remove();
    [...kept].forEach((tile, place) => {
      if (this.#list.children[place] !== tile)
        this.#list.insertBefore(tile, this.#list.children[place] ?? null);
    });
    this.#tiles = tiles;
  }
}
