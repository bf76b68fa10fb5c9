/** The order of images: the way already travelled, continued by the grid's list or by the queue. */

import { ApiError, api, isTemporary } from "../lib/api.js";
import { messageOf } from "../lib/toast.js";
import { Sheet } from "./sheet.js";

/** @import { ImageRecord } from "../lib/types.js" */

/** How many images on each side are kept ready. */
const NEARBY = 2;
/** The server's limits. */
const EXCLUDED_AT_MOST = 10_000;
const RENEWED_AT_MOST = 10;

export class Route {
  /** @type {{position: number, total: number} | null} */
  place = null;
  /** @type {Map<number, Promise<Sheet>>} */
  #sheets = new Map();
  /** @type {Set<number>} Left done and saved. The queue may give these again, as when a reviewer returns one. */
  #finished = new Set();
  /** @type {Set<number>} */
  #unloadable = new Set();
  #currentId;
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
    this.#currentId = first.id;
    this.#userId = userId;
    this.queue = query.get("queue");
    this.filters = new URLSearchParams([...query].filter(([name]) => name !== "queue" && name !== "model"));
  }

  /** The images that come next. In the queue these are the ones whose leases are kept. */
  get ahead() {
    const later = this.#images.slice(this.#index + 1);
    return this.queue ? this.#unfinished(later).slice(-RENEWED_AT_MOST) : later.slice(0, NEARBY);
  }

  /**
   * Loads an image without moving to it. One that cannot be loaded is reported once, and then passed over.
   * @param {number} step -1, 0 or 1. Gives null at the end of the way.
   */
  async find(step) {
    for (let fromId = this.#currentId; ; ) {
      const beside = () => this.#images[this.#indexOf(fromId) + step];
      if (!beside()) await this.extend(fromId);
      const image = beside();
      if (!image) return null;
      try {
        return await this.#load(image);
      } catch (error) {
        if (!step || isTemporary(error)) throw error;
        fromId = image.id;
        if (this.#unloadable.has(image.id)) continue;
        this.#unloadable.add(image.id);
        const advice = `Press ${step > 0 ? "Next" : "Previous"} again to pass over it.`;
        throw new ApiError(500, `${image.name} cannot be opened. ${messageOf(error)} ${advice}`);
      }
    }
  }

  /** @param {number} imageId One that `find` gave. */
  moveTo(imageId) {
    const steps = this.#indexOf(imageId) - this.#index;
    if (this.place) this.place = { ...this.place, position: this.place.position + steps };
    this.#currentId = imageId;
    this.#finished.delete(imageId);
  }

  /** @param {number} imageId */
  markFinished(imageId) {
    this.#finished.add(imageId);
  }

  /** @param {number} [aroundId] Finds the images around this one, or the current one, and loads ahead of need. */
  extend(aroundId) {
    const run = async () => {
      const id = aroundId ?? this.#currentId;
      await (this.queue ? this.#lease(id) : this.#list(id));
      const nearby = this.#images.slice(Math.max(this.#index - 1, 0), this.#index + 1 + NEARBY);
      for (const id of this.#sheets.keys())
        if (!nearby.some((image) => image.id === id)) this.#sheets.delete(id);
      for (const image of nearby) this.#load(image);
    };
    this.#extending = this.#extending.then(run, run);
    return this.#extending;
  }

  get #index() {
    return this.#indexOf(this.#currentId);
  }

  /** @param {number} imageId */
  #indexOf(imageId) {
    return this.#images.findLastIndex(({ id }) => id === imageId);
  }

  /** @param {ImageRecord[]} images */
  #unfinished(images) {
    return images.filter(({ id }) => !this.#finished.has(id));
  }

  /** @param {ImageRecord} image */
  #load(image) {
    const sheet = this.#sheets.get(image.id) ?? Sheet.load(this.#userId, image);
    this.#sheets.set(image.id, sheet);
    sheet.catch(() => this.#sheets.delete(image.id));
    return sheet;
  }

  /** @param {number} afterId Only one image is leased ahead, so that the choice reflects what the model has just learned. */
  async #lease(afterId) {
    if (this.#images.at(-1)?.id !== afterId) return;
    const exclude = this.#unfinished(this.#images)
      .slice(-EXCLUDED_AT_MOST)
      .map((image) => image.id);
    const path = `/api/projects/${this.#images[0].project_id}/queue/next`;
    const [image] = (await api("POST", path, { order: this.queue, count: 1, exclude })).images;
    if (!image || image.id === this.#currentId) return;
    // One that comes round again has changed since it was seen.
    this.#finished.delete(image.id);
    this.#sheets.delete(image.id);
    this.#images = [...this.#images.filter(({ id }) => id !== image.id), image];
  }

  /** @param {number} aroundId */
  async #list(aroundId) {
    const around = await api("GET", `/api/images/${aroundId}/neighbours?${this.filters}`);
    const known = new Set(this.#images.map((image) => image.id));
    /** @param {ImageRecord[]} images */
    const unseen = (images) => images.filter((image) => !known.has(image.id));
    if (aroundId === this.#currentId) this.place = { position: around.position, total: around.total };
    this.#images = [...unseen(around.previous).reverse(), ...this.#images, ...unseen(around.next)];
  }
}
