/** The order of images: the way already travelled, continued by the grid's list or by the queue. */

import { api } from "../lib/api.js";
import { Sheet } from "./sheet.js";

/** @import { ImageRecord } from "../lib/types.js" */

/** How many images on each side are kept ready. */
const NEARBY = 2;
const EXCLUDED_AT_MOST = 200;

export class Route {
  /** @type {{position: number, total: number} | null} */
  place = null;
  /** @type {Map<number, Promise<Sheet>>} */
  #sheets = new Map();
  #index = 0;
  #images;
  #userId;
  #extending = Promise.resolve();

  /**
   * @param {ImageRecord} first
   * @param {URLSearchParams} query
   * @param {number} userId
   */
  constructor(first, query, userId) {
    this.#images = [first];
    this.#userId = userId;
    this.queue = query.get("queue");
    this.filters = new URLSearchParams([...query].filter(([name]) => name !== "queue" && name !== "model"));
  }

  get ahead() {
    return this.#images.slice(this.#index + 1, this.#index + 1 + NEARBY);
  }

  /** @param {number} step -1, 0 or 1. Gives null at the end of the way. */
  async move(step) {
    if (!this.#images[this.#index + step]) await this.extend();
    const image = this.#images[this.#index + step];
    if (!image) return null;
    const sheet = await this.#load(image);
    this.#index = this.#images.indexOf(image);
    if (this.place) this.place = { ...this.place, position: this.place.position + step };
    return sheet;
  }

  /** Finds the images around the current one, and loads them ahead of need. */
  extend() {
    const run = async () => {
      await (this.queue ? this.#lease() : this.#list());
      const nearby = this.#images.slice(Math.max(this.#index - 1, 0), this.#index + 1 + NEARBY);
      for (const id of this.#sheets.keys())
        if (!nearby.some((image) => image.id === id)) this.#sheets.delete(id);
      for (const image of nearby) this.#load(image);
    };
    this.#extending = this.#extending.then(run, run);
    return this.#extending;
  }

  /** @param {ImageRecord} image */
  #load(image) {
    const sheet = this.#sheets.get(image.id) ?? Sheet.load(this.#userId, image);
    this.#sheets.set(image.id, sheet);
    sheet.catch(() => this.#sheets.delete(image.id));
    return sheet;
  }

  /** Only one image is leased ahead, so that the choice reflects what the model has just learned. */
  async #lease() {
    if (this.ahead.length) return;
    const exclude = this.#images.slice(-EXCLUDED_AT_MOST).map((image) => image.id);
    const path = `/api/projects/${this.#images[0].project_id}/queue/next`;
    this.#images.push(...(await api("POST", path, { order: this.queue, count: 1, exclude })).images);
  }

  async #list() {
    const current = this.#images[this.#index];
    const around = await api("GET", `/api/images/${current.id}/neighbours?${this.filters}`);
    const known = new Set(this.#images.map((image) => image.id));
    /** @param {ImageRecord[]} images */
    const unseen = (images) => images.filter((image) => !known.has(image.id));
    const before = unseen(around.previous).reverse();
    if (current === this.#images[this.#index])
      this.place = { position: around.position, total: around.total };
    this.#images = [...before, ...this.#images, ...unseen(around.next)];
    this.#index += before.length;
  }
}
