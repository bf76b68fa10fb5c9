/** Scribbles are painted in order, and an erasing stroke takes away what came before it. */

import { overlap } from "./geometry.js";
import { strokeMask } from "./raster.js";
import { subtract } from "./rle.js";

/** @import { Size } from "./geometry.js" */
/** @import { Scribble } from "./labels.js" */

/** @type {WeakMap<Scribble, import("./rle.js").Mask>} */
const rasterised = new WeakMap();

/**
 * @param {Scribble} stroke
 * @param {Size} image
 */
export function scribbleMask(stroke, image) {
  const mask = rasterised.get(stroke) ?? strokeMask(stroke, image);
  rasterised.set(stroke, mask);
  return mask;
}

/**
 * Drops strokes that are wholly erased, which would still imply their class, and erasers with nothing under them.
 * @param {Scribble[]} strokes
 * @param {Size} image
 */
export function withoutErased(strokes, image) {
  /** @type {Set<Scribble>} */
  const kept = new Set();
  strokes.forEach((stroke, i) => {
    if (stroke.erase) return;
    let rest = scribbleMask(stroke, image);
    const erasers = strokes.slice(i).filter((later) => {
      if (!later.erase || !overlap(rest.bounds, scribbleMask(later, image).bounds)) return false;
      const before = rest.area;
      rest = subtract(rest, scribbleMask(later, image));
      return rest.area < before;
    });
    if (rest.area) for (const needed of [stroke, ...erasers]) kept.add(needed);
  });
  return strokes.filter((stroke) => kept.has(stroke));
}
