/** Splits a mask into its separate objects. */

import { maskFromEdges } from "./rle.js";

/** @import { Mask } from "./rle.js" */

/** In pixels. */
const SMALLEST_PIECE = 9;

/**
 * The mask's connected pieces (corners count as touching), largest first. Specks, and whatever is past the limit,
 * come together as one last mask, so that no pixel is lost.
 * @param {Mask} mask
 * @param {number} limit of pieces that stand alone
 */
export function piecesOf(mask, limit) {
  const runs = columnRuns(mask);
  const roots = connect(runs, mask.height);
  /** @param {Run[]} piece */
  const areaOf = (piece) => piece.reduce((sum, [start, end]) => sum + end - start, 0);
  const pieces = [...Map.groupBy(runs, (_, i) => roots[i]).values()]
    .map((piece) => ({ piece, area: areaOf(piece) }))
    .sort((a, b) => b.area - a.area);
  const alone = Math.min(pieces.filter(({ area }) => area >= SMALLEST_PIECE).length, limit);
  const groups = pieces.map(({ piece }) => piece);
  const rest = groups.splice(alone).flat();
  if (rest.length) groups.push(rest.sort((a, b) => a[0] - b[0]));
  return groups.map((group) => maskFromEdges(edgesOf(group), mask));
}

/** @typedef {[start: number, end: number]} Run Of the pixel index `x * height + y`, within one column. */

/** @param {Mask} mask */
function columnRuns({ edges, height }) {
  /** @type {Run[]} */
  const runs = [];
  for (let i = 0; i < edges.length; i += 2) {
    for (let start = edges[i]; start < edges[i + 1]; ) {
      const end = Math.min(edges[i + 1], start - (start % height) + height);
      runs.push([start, end]);
      start = end;
    }
  }
  return runs;
}

/**
 * Gives for each run the index of one that stands for its whole piece.
 * @param {Run[]} runs rising
 * @param {number} height
 */
function connect(runs, height) {
  const parents = runs.map((_, i) => i);
  /** @param {number} i */
  const root = (i) => {
    for (; parents[i] !== i; i = parents[i]) parents[i] = parents[parents[i]];
    return i;
  };
  let first = 0;
  runs.forEach(([start, end], i) => {
    // The pixels of the column before that touch this run.
    const head = start - (start % height) - height;
    const [low, high] = [Math.max(start - height - 1, head), Math.min(end - height + 1, head + height)];
    while (runs[first][1] <= low) first++;
    for (let j = first; runs[j][0] < high; j++) parents[root(j)] = root(i);
  });
  return parents.map((_, i) => root(i));
}

/** @param {Run[]} runs rising */
function edgesOf(runs) {
  /** @type {number[]} */
  const edges = [];
  for (const [start, end] of runs) {
    if (edges.at(-1) === start) edges.pop();
    else edges.push(start);
    edges.push(end);
  }
  return edges;
}
