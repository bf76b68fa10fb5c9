/** Strokes and polygons as masks. A pixel is set when its centre is inside. */

import { maskFromEdges } from "./rle.js";

/** @import { Size } from "./geometry.js" */
/** @typedef {[number, number]} Vertex */
/** @typedef {(x: number, top: number, bottom: number) => void} AddSpan */

/**
 * @param {Vertex[]} corners
 * @param {Size} image
 */
export const polygonMask = (corners, image) => rasterise(image, (add) => fillPolygon(corners, image, add));

/**
 * @param {{points: Vertex[], radius: number}} stroke with round ends
 * @param {Size} image
 */
export function strokeMask({ points, radius }, image) {
  return rasterise(image, (add) => {
    points.forEach(([x, y], i) => {
      for (const column of columns(x - radius, x + radius, image)) {
        const reach = Math.sqrt(Math.max(radius ** 2 - (column + 0.5 - x) ** 2, 0));
        add(column, y - reach, y + reach);
      }
      const [u, v] = points[i - 1] ?? [x, y];
      const length = Math.hypot(x - u, y - v);
      if (!length) return;
      const [dx, dy] = [((v - y) * radius) / length, ((x - u) * radius) / length];
      fillPolygon(
        [
          [u + dx, v + dy],
          [x + dx, y + dy],
          [x - dx, y - dy],
          [u - dx, v - dy],
        ],
        image,
        add,
      );
    });
  });
}

/**
 * The columns whose centres lie in [from, to).
 * @param {number} from
 * @param {number} to
 * @param {Size} image
 */
function* columns(from, to, { width }) {
  for (let x = Math.max(Math.ceil(from - 0.5), 0); x < Math.min(to - 0.5, width); x++) yield x;
}

/**
 * @param {Vertex[]} corners
 * @param {Size} image
 * @param {AddSpan} add
 */
function fillPolygon(corners, image, add) {
  /** @type {Map<number, number[]>} */
  const crossings = new Map();
  corners.forEach(([x0, y0], i) => {
    const [x1, y1] = corners[(i + 1) % corners.length];
    for (const x of columns(Math.min(x0, x1), Math.max(x0, x1), image)) {
      crossings.set(x, [...(crossings.get(x) ?? []), y0 + ((x + 0.5 - x0) * (y1 - y0)) / (x1 - x0)]);
    }
  });
  for (const [x, rows] of crossings) {
    rows.sort((a, b) => a - b);
    for (let i = 0; i < rows.length; i += 2) add(x, rows[i], rows[i + 1]);
  }
}

/**
 * The union of the spans that `draw` adds.
 * @param {Size} image
 * @param {(add: AddSpan) => void} draw
 */
function rasterise(image, draw) {
  /** @type {number[]} */
  const starts = [];
  /** @type {number[]} */
  const ends = [];
  draw((x, top, bottom) => {
    const [from, to] = [Math.max(Math.round(top), 0), Math.min(Math.round(bottom), image.height)];
    if (from >= to) return;
    starts.push(x * image.height + from);
    ends.push(x * image.height + to);
  });
  // Sorted apart, starts and ends still give the same union: it has a gap wherever an end precedes the next start.
  const sortedEnds = Uint32Array.from(ends).sort();
  /** @type {number[]} */
  const edges = [];
  Uint32Array.from(starts)
    .sort()
    .forEach((start, i) => {
      if (i && start <= sortedEnds[i - 1]) edges[edges.length - 1] = sortedEnds[i];
      else edges.push(start, sortedEnds[i]);
    });
  return maskFromEdges(edges, image);
}
