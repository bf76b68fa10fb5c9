/** The masks under an image's boxes. They are a model's output: fetched, shown, and never saved. */

import { api } from "../lib/api.js";
import { messageOf } from "../lib/toast.js";
import { patiently, unlessAborted } from "./patience.js";
import { decodeRle } from "./rle.js";

/** @import { Box, Prompt } from "./labels.js" */
/** @import { Mask } from "./rle.js" */

/** Small, so that a box just drawn never waits long behind old ones. */
const BATCH = 4;
const ASK_AGAIN_MS = 10_000;

/** @type {(prompt: Prompt) => string} */
const keyOf = ({ box, clicks = [], view }) =>
  `${box}|${view}|${clicks.map(({ x, y, positive }) => [x, y, positive])}`;

export class BoxMasks {
  /** Counts arrivals, for those who draw them. */
  version = 0;
  /** Why masks are late or missing. */
  problem = "";
  /** @type {Map<string, Mask | null>} null from the request until the reply, and for a while after a failure */
  #masks = new Map();
  /** @type {Set<"selected" | "others">} */
  #busy = new Set();
  /** @type {{key: string, mask: Promise<Mask | null>} | null} The last prompt asked for ahead of its click. */
  #guess = null;
  #guessing = false;
  #sheet;

  /** @param {import("./sheet.js").Sheet} sheet */
  constructor(sheet) {
    this.#sheet = sheet;
  }

  get busy() {
    return this.#busy.size > 0;
  }

  /** @param {Box} box A crowd's has none. */
  get(box) {
    return box.crowd ? null : (this.#masks.get(keyOf(box)) ?? null);
  }

  /** @param {Box} box Until its last click is answered, this gives the mask from before that click. */
  shown(box) {
    return this.get(box) ?? this.get({ ...box, clicks: box.clicks?.slice(0, -1) });
  }

  /**
   * Asks for the next few that are missing. The selected box has a lane of its own.
   * @param {"selected" | "others"} lane
   * @param {Box[]} boxes
   */
  async want(lane, boxes) {
    if (this.#busy.has(lane)) return;
    const missing = boxes.filter((box) => !box.crowd && !this.#masks.has(keyOf(box))).slice(-BATCH);
    if (!missing.length) return;
    const { signal } = this.#sheet;
    this.#busy.add(lane);
    for (const box of missing) this.#masks.set(keyOf(box), null);
    try {
      const masks = await this.ask(missing, signal);
      for (const [i, box] of missing.entries()) this.#masks.set(keyOf(box), masks[i]);
    } catch (error) {
      const forget = () => {
        for (const box of missing) this.#masks.delete(keyOf(box));
        this.#sheet.changed();
      };
      if (signal.aborted) forget();
      else {
        this.problem = `A mask could not be made, and will be asked for again. ${messageOf(error)}`;
        setTimeout(forget, ASK_AGAIN_MS);
      }
    }
    this.#busy.delete(lane);
    this.version++;
    this.#sheet.changed();
  }

  /**
   * Asks for a mask that the next click may want. It is neither shown nor saved unless `ask` gets the very same prompt.
   * @param {Prompt} prompt
   * @returns {boolean} false if it has to wait, as guesses go one at a time and after all else
   */
  foresee(prompt) {
    const key = keyOf(prompt);
    if (key === this.#guess?.key || this.#masks.has(key)) return true;
    if (this.#guessing || this.busy || this.#sheet.pendingClicks.size) return false;
    this.#guessing = true;
    const mask = api(...this.#request([prompt]), { signal: this.#sheet.signal })
      .then(({ masks }) => decodeRle(masks[0]))
      // The click asks again, and reports what is wrong.
      .catch(() => null)
      .finally(() => (this.#guessing = false));
    this.#guess = { key, mask };
    return true;
  }

  /**
   * @param {Prompt[]} prompts
   * @param {AbortSignal} signal
   * @returns {Promise<Mask[]>}
   */
  async ask(prompts, signal) {
    if (prompts.length === 1 && keyOf(prompts[0]) === this.#guess?.key) {
      const mask = await unlessAborted(this.#guess.mask, signal);
      if (mask) return [mask];
    }
    const { masks } = await patiently(this.#request(prompts), signal, (reason) => {
      this.problem = `${reason} Go on drawing: masks will follow.`;
      this.#sheet.changed();
    }).finally(() => (this.problem = ""));
    return masks.map(decodeRle);
  }

  /**
   * @param {Prompt[]} prompts
   * @returns {["POST", string, unknown]}
   */
  #request(prompts) {
    const body = { prompts: prompts.map(({ box, clicks, view }) => ({ box, clicks, view })) };
    return ["POST", `/api/images/${this.#sheet.image.id}/masks`, body];
  }
}
