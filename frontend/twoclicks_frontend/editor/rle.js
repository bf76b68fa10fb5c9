/** Binary masks, kept as runs so that their cost follows their outline and not the image's megapixels. */

/** @typedef {{size: [number, number], counts: string}} Rle COCO's compressed encoding; `size` is [height, width]. */

/**
 * @typedef {object} Mask
 * @property {number} width of the whole image
 * @property {number} height
 * @property {Uint32Array} edges rising [start, end) pairs of the pixel index `x * height + y`
 * @property {number} area in pixels
 * @property {[number, number, number, number]} bounds [x0, y0, x1, y1]; all 0 when empty
 */

/**
 * @param {ArrayLike<number>} edges
 * @param {{width: number, height: number}} size
 * @returns {Mask}
 */
export function maskFromEdges(edges, { width, height }) {
  let area = 0;
  let top = height;
  let bottom = 0;
  for (let i = 0; i < edges.length; i += 2) {
    const length = edges[i + 1] - edges[i];
    const y = edges[i] % height;
    area += length;
    top = Math.min(top, y + length > height ? 0 : y);
    bottom = Math.max(bottom, Math.min(y + length, height));
  }
  /** @type {Mask["bounds"]} */
  const bounds = area
    ? [Math.floor(edges[0] / height), top, Math.ceil(edges[edges.length - 1] / height), bottom]
    : [0, 0, 0, 0];
  return { width, height, edges: Uint32Array.from(edges), area, bounds };
}

/**
 * @param {Rle} rle
 * @returns {Mask}
 */
export function decodeRle({ size: [height, width], counts }) {
  /** @type {number[]} */
  const runs = [];
  /** @type {number[]} */
  const edges = [];
  let position = 0;
  for (let at = 0; at < counts.length; ) {
    // Each number is a little-endian group of 5-bit digits; bit 5 says "more", bit 4 of the last is the sign.
    let run = 0;
    let shift = 0;
    let code;
    do {
      code = counts.charCodeAt(at++) - 48;
      run |= (code & 31) << shift;
      shift += 5;
    } while (code & 32);
    if (code & 16) run |= -1 << shift;
    if (runs.length > 2) run += runs[runs.length - 2];
    runs.push(run);
    position += run;
    if (edges.at(-1) === position) edges.pop();
    else edges.push(position);
  }
  if (edges.length % 2) edges.pop();
  return maskFromEdges(edges, { width, height });
}

/**
 * @param {Mask} mask
 * @returns {Rle}
 */
export function encodeRle({ width, height, edges }) {
  const ends = edges.at(-1) === width * height ? [...edges] : [...edges, width * height];
  const runs = ends.map((end, i) => end - (i ? ends[i - 1] : 0));
  let counts = "";
  runs.forEach((run, i) => {
    let rest = i > 2 ? run - runs[i - 2] : run;
    for (let more = true; more; ) {
      const digit = rest & 31;
      rest >>= 5;
      more = rest !== (digit & 16 ? -1 : 0);
      counts += String.fromCharCode(48 + digit + (more ? 32 : 0));
    }
  });
  return { size: [height, width], counts };
}

/** @type {WeakMap<Rle, Mask>} */
const decoded = new WeakMap();

/**
 * `decodeRle`, done once for each object.
 * @param {Rle} rle
 */
export function maskOf(rle) {
  const mask = decoded.get(rle) ?? decodeRle(rle);
  decoded.set(rle, mask);
  return mask;
}

/**
 * How many edges lie at or before a pixel index: an odd number means that the pixel is set.
 * @param {Uint32Array} edges
 * @param {number} index
 */
export function edgesUpTo(edges, index) {
  let low = 0;
  for (let high = edges.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (edges[middle] <= index) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {Mask} mask
 * @param {{x: number, y: number}} point
 */
export function covers({ edges, height }, { x, y }) {
  return y >= 0 && y < height && edgesUpTo(edges, Math.floor(x) * height + Math.floor(y)) % 2 === 1;
}

/**
 * @param {(inFirst: boolean, inSecond: boolean) => boolean} keep
 * @returns {(first: Mask, second: Mask) => Mask}
 */
const combine = (keep) => (first, second) => {
  const edges = [];
  for (let i = 0, j = 0; i < first.edges.length || j < second.edges.length; ) {
    const edge = Math.min(first.edges[i] ?? Infinity, second.edges[j] ?? Infinity);
    if (first.edges[i] === edge) i++;
    if (second.edges[j] === edge) j++;
    if (keep(i % 2 === 1, j % 2 === 1) !== (edges.length % 2 === 1)) edges.push(edge);
  }
  return maskFromEdges(edges, first);
};

export const unite = combine((a, b) => a || b);
export const intersect = combine((a, b) => a && b);
export const subtract = combine((a, b) => a && !b);
