/** An image's labels as the REST API has them. They are never changed in place, so any version can be kept. */

import { count } from "../lib/format.js";
import { maskOf } from "./rle.js";

/** @import { Rectangle } from "./geometry.js" */
/** @typedef {"person" | "suggestion" | "prompt"} Origin */
/** @typedef {{x: number, y: number, positive: boolean}} Click */
/** @typedef {{box?: Rectangle, clicks?: Click[], view?: Rectangle}} Prompt */
/** @typedef {{crowd?: boolean, difficult?: boolean, unsplit?: boolean}} Flags The server leaves out those that are false. Only a mask can be `unsplit`. */
/** @typedef {{class_id: number, box: Rectangle, clicks?: Click[], origin?: Origin} & Flags} Box */
/** @typedef {{class_id: number, rle: import("./rle.js").Rle, origin?: Origin} & Flags} TrueMask */
/** @typedef {{class_id: number | null, points: [number, number][], radius: number, erase?: boolean}} Scribble */
/** @typedef {{rle: import("./rle.js").Rle}} Drawing The boundaries that one person sees. */
/** @typedef {{box: Rectangle, class_ids: number[] | null}} DoneRegion */
/** @typedef {{class_id: number, box: Rectangle, score: number, detected?: boolean}} Suggestion A model's output, never saved. It is `detected` if a detector made it. */
/** @typedef {Box | TrueMask | DoneRegion | Suggestion} Shape Anything that can be selected. */

/**
 * @typedef {object} Labels
 * @property {Box[]} boxes
 * @property {TrueMask[]} masks
 * @property {Scribble[]} scribbles
 * @property {number[]} tags
 * @property {Drawing[]} [boundaries] The server leaves it out when it is empty.
 * @property {DoneRegion[]} done_regions
 * @property {boolean} done
 * @property {number[] | null} done_class_ids
 */
/** @typedef {Labels & {revision: number}} SavedLabels */

export const MAX_CLICKS = 64;

/** @type {Labels} */
export const NO_LABELS = {
  boxes: [],
  masks: [],
  scribbles: [],
  tags: [],
  boundaries: [],
  done_regions: [],
  done: false,
  done_class_ids: null,
};

/** @type {(shape: Shape | null) => shape is TrueMask} */
export const isMask = (shape) => shape !== null && "rle" in shape;

/** @type {(shape: Shape | null) => shape is Suggestion} */
export const isSuggestion = (shape) => shape !== null && "score" in shape;

/**
 * @param {Shape | null} shape
 * @returns {shape is DoneRegion}
 */
export const isRegion = (shape) => shape !== null && !("class_id" in shape);

/**
 * @param {Shape | null} shape
 * @returns {shape is Box}
 */
export const isBox = (shape) => shape !== null && !isMask(shape) && !isSuggestion(shape) && !isRegion(shape);

const FLAGS = /** @type {const} */ (["crowd", "difficult", "unsplit"]);

/** @type {(...forms: (Flags | null | undefined)[]) => Flags} Those that any of an object's forms has. */
export const flagsOf = (...forms) =>
  Object.fromEntries(FLAGS.filter((flag) => forms.some((form) => form?.[flag])).map((flag) => [flag, true]));

/** @type {(object: Flags) => string[]} */
export const flagNames = (object) => FLAGS.filter((flag) => object[flag]);

/** @type {(shape: Shape) => Rectangle} */
export const boundsOf = (shape) => (isMask(shape) ? maskOf(shape.rle).bounds : shape.box);

/** @type {(labels: Labels) => Drawing[]} */
export const drawingsOf = ({ boundaries = [] }) => boundaries;

/** @type {(labels: Labels) => number} */
export const countOf = ({ boxes, masks, scribbles, tags, boundaries = [] }) =>
  boxes.length + masks.length + scribbles.length + tags.length + boundaries.length;

/**
 * Adds the drawings that the labels lack. The editor cannot draw them, so they go only when a person deletes them.
 * @param {Labels} labels
 * @param {Drawing[]} drawings
 * @returns {Labels} the same object if none is missing
 */
export function withDrawings(labels, drawings) {
  const missing = without(drawings, drawingsOf(labels));
  return missing.length ? { ...labels, boundaries: [...drawingsOf(labels), ...missing] } : labels;
}

/** @type {(drawings: Drawing[], others: Drawing[]) => Drawing[]} */
export const without = (drawings, others) =>
  drawings.filter(({ rle }) => !others.some((other) => other.rle.counts === rle.counts));

/**
 * Puts one shape in the place of another. Either may be null, to add or to remove.
 * @param {Labels} labels
 * @param {Shape | null} old
 * @param {Shape | null} next
 * @returns {Labels}
 */
export function replaced(labels, old, next) {
  /** @type {<Kind extends Shape>(list: Kind[], belongs: (shape: Shape | null) => shape is Kind) => Kind[]} */
  const update = (list, belongs) => {
    const at = belongs(old) ? list.indexOf(old) : -1;
    if (!belongs(next)) return at < 0 ? list : list.toSpliced(at, 1);
    return at < 0 ? [...list, next] : list.with(at, next);
  };
  return {
    ...labels,
    boxes: update(labels.boxes, isBox),
    masks: update(labels.masks, isMask),
    done_regions: update(labels.done_regions, isRegion),
  };
}

/** @type {(labels: Labels) => Labels} */
export const notDone = (labels) => ({ ...labels, done: false, done_class_ids: null });

/**
 * Takes back "done" when an edit would make it promise something new: a further kind of label, or "nothing here".
 * Complete boxes or masks already say which classes are there, so a tag beside them promises nothing new.
 * @param {Labels} before
 * @param {Labels} after
 * @returns {Labels}
 */
export function keepPromise(before, after) {
  /** @param {Labels} labels */
  const kinds = ({ boxes, masks, scribbles, tags }) => [
    boxes.length + masks.length,
    scribbles.length,
    boxes.length + masks.length + tags.length,
  ];
  const had = kinds(before);
  const widened = kinds(after).some((n, i) => n && !had[i]) || (countOf(before) && !countOf(after));
  return before.done && widened ? notDone(after) : after;
}

/**
 * Every label of both versions, those they share once.
 * @param {Labels} theirs
 * @param {Labels} mine
 * @returns {Labels}
 */
export function combined(theirs, mine) {
  /** @type {<Item>(first: Item[], second: Item[], key: (item: Item) => unknown) => Item[]} */
  const join = (first, second, key) => [
    ...new Map([...first, ...second].map((item) => [JSON.stringify(key(item)), item])).values(),
  ];
  /** @type {<Item extends Flags>(first: Item[], second: Item[], key: (item: Item) => unknown) => Item[]} */
  const joinObjects = (first, second, key) =>
    [...Map.groupBy([...first, ...second], (item) => JSON.stringify(key(item))).values()].map((forms) =>
      forms.reduce((earlier, later) => ({ ...later, ...flagsOf(earlier) })),
    );
  return {
    ...NO_LABELS,
    boxes: joinObjects(theirs.boxes, mine.boxes, (box) => [box.class_id, box.box]),
    masks: joinObjects(theirs.masks, mine.masks, (mask) => [mask.class_id, mask.rle.counts]),
    scribbles: join(theirs.scribbles, mine.scribbles, (stroke) => [
      stroke.class_id,
      stroke.points,
      !stroke.erase,
    ]),
    tags: join(theirs.tags, mine.tags, (tag) => tag),
    boundaries: drawingsOf(withDrawings(theirs, drawingsOf(mine))),
    done_regions: join(theirs.done_regions, mine.done_regions, (region) => region.box),
  };
}

/**
 * A short text that is the same for a version and for the server's copy of it.
 * @param {Labels} labels
 */
export function fingerprint(labels) {
  const text = JSON.stringify([
    labels.boxes.map((box) => [
      box.class_id,
      box.box,
      (box.clicks ?? []).map((c) => [c.x, c.y, c.positive]),
      ...flagNames(box),
    ]),
    labels.masks.map((mask) => [mask.class_id, mask.rle.counts, ...flagNames(mask)]),
    labels.scribbles.map((stroke) => [stroke.class_id, stroke.points, stroke.radius, !stroke.erase]),
    labels.tags.toSorted(),
    labels.done_regions.map((region) => region.box),
    labels.done,
    ...drawingsOf(labels).map(({ rle }) => rle.counts),
  ]);
  let hash = 0x811c9dc5; // FNV-1a
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return `${text.length}:${hash}`;
}

/**
 * Such as "3 boxes, 1 tag, done".
 * @param {Labels} labels
 */
export function describe(labels) {
  if (!countOf(labels)) return labels.done ? "Nothing here" : "No labels";
  const counts = /** @type {const} */ ([
    [labels.boxes.length, "box", "boxes"],
    [labels.masks.length, "mask", "masks"],
    [labels.scribbles.length, "stroke", "strokes"],
    [labels.tags.length, "tag", "tags"],
    [drawingsOf(labels).length, "person's boundaries", "people's boundaries"],
  ]);
  const parts = counts.filter(([n]) => n).map(([n, one, many]) => count(n, one, many));
  return [...parts, ...(labels.done ? ["done"] : [])].join(", ");
}
