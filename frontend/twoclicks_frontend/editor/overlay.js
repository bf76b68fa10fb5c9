/** What a model believes about one image. It is kept apart from the labels, which no reply can touch. */

import { ApiError } from "../lib/api.js";
import { messageOf } from "../lib/toast.js";
import { area, iou, overlap } from "./geometry.js";
import { boundsOf, isSuggestion } from "./labels.js";
import { patiently, pause } from "./patience.js";
import { polygonMask } from "./raster.js";
import { covers, encodeRle, maskOf } from "./rle.js";

/** @import { ObjectPrediction, Prediction } from "../lib/types.js" */
/** @import { Labels, Suggestion } from "./labels.js" */
/** @import { Rle } from "./rle.js" */
/** @typedef {number | "pseudo" | null} Source A trained model's id, the image's pseudo-label, or null for the live model. */

/** @type {(name: string | null) => Source} */
export const sourceNamed = (name) => (name === "pseudo" ? name : Number(name) || null);

const SAME_OBJECT_IOU = 0.5;
const NESTED_SHARE = 0.8;
const UNREADY_POLL_MS = 4000;
const DETECTING_POLL_MS = 400;

/**
 * Whether a label settles a suggestion: it is the same object, or of its class and either lies inside the other,
 * as when the live model sees an object's hidden half apart, or a row of objects as one. A detector does neither.
 * @param {import("./labels.js").Box | import("./labels.js").TrueMask} object
 * @param {Omit<Suggestion, "score">} suggestion
 */
function answers(object, { box, class_id, detected }) {
  const other = boundsOf(object);
  const nested = overlap(box, other) > NESTED_SHARE * Math.min(area(box), area(other));
  return iou(box, other) > SAME_OBJECT_IOU || (nested && !detected && object.class_id === class_id);
}

/** @param {ObjectPrediction} prediction Gives a mask for each object that has a class, the smallest last. */
function objectMasks({ objects, ...image }) {
  /** @param {number[]} box */
  const filled = ([x0, y0, x1, y1]) =>
    encodeRle(
      polygonMask(
        [
          [x0, y0],
          [x1, y0],
          [x1, y1],
          [x0, y1],
        ],
        image,
      ),
    );
  return objects
    .toSorted((a, b) => b.area - a.area)
    .flatMap(({ class_id, rle, box }) => (class_id === null ? [] : { class_id, rle: rle ?? filled(box) }));
}

export class Overlay {
  /** @type {{class_id: number, rle: Rle}[]} */
  masks = [];
  /** @type {Rle | null} */
  unsure = null;
  /** @type {Suggestion[]} */
  proposed = [];
  /** @type {{class_id: number, box: Suggestion["box"]}[]} Dismissed for good. */
  dismissed = [];
  /** @type {Overlay["dismissed"]} Dismissed on this visit. They are sent on leaving, so that undo can take them back. */
  turnedDown = [];
  /** @type {"updating" | "current" | "unready" | "problem"} */
  state = "updating";
  note = "";
  /** @type {{id: number, looking: boolean} | null} The trained model that suggests boxes. */
  detector = null;
  /** @type {{easiness: number, stale: boolean} | null} Set while the masks are a pseudo-label. */
  pseudo = null;
  /** @type {Labels | null} The version that first held the pseudo-label's masks. */
  #takenInto = null;
  /** What is being followed, so that it is asked for once. */
  #following = "";
  #request = new AbortController();
  #sheet;

  /** @param {import("./sheet.js").Sheet} sheet */
  constructor(sheet) {
    this.#sheet = sheet;
  }

  /**
   * Keeps up with the saved labels. Cheap to call at every frame.
   * @param {Source} source
   */
  follow(source) {
    const wanted = source ? `model ${source}` : `revision ${this.#sheet.saver.revision}`;
    if (wanted === this.#following) return;
    this.stop();
    this.#following = wanted;
    const signal = AbortSignal.any([this.#request.signal, this.#sheet.signal]);
    this.#report("updating");
    // The live model's last belief stays up while it learns. Another source's must not pass for this one's.
    if (source || this.pseudo) Object.assign(this, { masks: [], unsure: null, proposed: [], pseudo: null });
    this.#load(source, signal).catch((error) => {
      if (!signal.aborted) this.#report("problem", messageOf(error));
    });
  }

  stop() {
    this.#request.abort();
    this.#request = new AbortController();
    this.#following = "";
  }

  /** Says that the pseudo-label's masks have just become labels. */
  markTaken() {
    this.#takenInto = this.#sheet.labels;
  }

  /** Whether the masks are a pseudo-label that became labels on this visit, and that step has not been undone. */
  get taken() {
    const sheet = this.#sheet;
    if (!this.pseudo || !this.#takenInto) return false;
    return [sheet, ...sheet.past].some(({ labels }) => labels === this.#takenInto);
  }

  /** @param {Labels} labels Gives the suggestions that they, and earlier dismissals, leave open. */
  suggestions(labels) {
    if (labels.done || !this.proposed.length) return [];
    const objects = [...labels.boxes, ...labels.masks];
    const dismissed = [...this.dismissed, ...this.turnedDown];
    return this.proposed.filter(
      ({ box, class_id, detected }) =>
        !objects.some((object) => answers(object, { box, class_id, detected })) &&
        !dismissed.some((other) => other.class_id === class_id && iou(box, other.box) > SAME_OBJECT_IOU) &&
        !labels.done_regions.some((region) => overlap(box, region.box) > area(box) / 2),
    );
  }

  /** @param {import("./geometry.js").Point} point Gives the class predicted there, if any. */
  classAt({ x, y }) {
    const { width, height } = this.#sheet.image;
    return this.masks.findLast(({ rle }) =>
      covers(maskOf(rle), { x: (x * rle.size[1]) / width, y: (y * rle.size[0]) / height }),
    )?.class_id;
  }

  /** @param {Suggestion} suggestion */
  dismiss({ class_id, box }) {
    this.turnedDown = [...this.turnedDown, { class_id, box }];
  }

  /** Goes on trying after the image is left. */
  sendDismissals() {
    const unsent = this.turnedDown.filter(
      (one) => !this.dismissed.some(({ box }) => `${box}` === `${one.box}`),
    );
    this.dismissed = [...this.dismissed, ...unsent];
    const path = `/api/images/${this.#sheet.image.id}/dismissed`;
    for (const one of unsent)
      patiently(["POST", path, one, { keepalive: true }], new AbortController().signal, () => {});
  }

  /**
   * @param {Source} source
   * @param {AbortSignal} signal
   */
  #load(source, signal) {
    if (source === "pseudo") return this.#fetchPseudoLabel(signal);
    return source ? this.#predict(source, signal) : this.#watchLive(signal);
  }

  /** @param {AbortSignal} signal */
  async #fetchPseudoLabel(signal) {
    try {
      const path = `/api/images/${this.#sheet.image.id}/pseudo-label`;
      const { masks, unsure, easiness, stale } = await this.#get(path, signal);
      Object.assign(this, { masks, unsure, pseudo: { easiness, stale } });
      this.#report("current");
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      this.#report("unready", error.message);
    }
  }

  /**
   * @param {number} modelId
   * @param {AbortSignal} signal
   */
  async #predict(modelId, signal) {
    /** @type {Prediction | ObjectPrediction} */
    const prediction = await this.#get(`/api/models/${modelId}/predictions/${this.#sheet.image.id}`, signal);
    this.masks = "objects" in prediction ? objectMasks(prediction) : prediction.masks;
    this.#report("current");
  }

  /** @param {AbortSignal} signal */
  async #watchLive(signal) {
    let wait = DETECTING_POLL_MS;
    for (;;) {
      const live = await this.#get(`/api/images/${this.#sheet.image.id}/live`, signal);
      this.masks = live.masks;
      this.unsure = live.unsure;
      this.detector = live.detector_id ? { id: live.detector_id, looking: live.detecting } : null;
      if (!live.detecting)
        this.proposed = live.suggestions.map((/** @type {Suggestion} */ one) => this.#steady(one));
      this.dismissed = [
        ...new Map([...this.dismissed, ...live.dismissed].map((one) => [`${one.box}`, one])).values(),
      ];
      this.#report(live.ready ? (live.fresh ? "current" : "updating") : "unready", live.hint ?? "");
      if (live.ready && live.fresh && !live.detecting) return;
      // The server holds a request until the model has caught up, so asking again at once costs little.
      await pause(live.fresh ? (live.detecting ? wait : UNREADY_POLL_MS) : 100, signal);
      // Each answer takes time from the detector.
      if (live.fresh && live.detecting) wait = Math.min(2 * wait, UNREADY_POLL_MS);
    }
  }

  /** @param {Suggestion} suggestion The one that the person is looking at does not shift under their hand. */
  #steady(suggestion) {
    const { selection } = this.#sheet;
    return isSuggestion(selection) && iou(selection.box, suggestion.box) > SAME_OBJECT_IOU
      ? selection
      : suggestion;
  }

  /**
   * @param {string} path
   * @param {AbortSignal} signal
   */
  #get(path, signal) {
    return patiently(["GET", path], signal, (reason) => this.#report("problem", reason));
  }

  /**
   * @param {Overlay["state"]} state
   * @param {string} [note]
   */
  #report(state, note = "") {
    this.state = state;
    this.note = note;
    this.#sheet.changed();
  }
}
