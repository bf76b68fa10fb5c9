/** Points and rectangles in pixels of the upright image, measured along pixel edges. */

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{width: number, height: number}} Size */
/** @typedef {[number, number, number, number]} Rectangle [x0, y0, x1, y1] */

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @type {(box: Rectangle) => number} */
export const area = ([x0, y0, x1, y1]) => Math.max(x1 - x0, 0) * Math.max(y1 - y0, 0);

/** @type {(box: Rectangle, point: Point, margin?: number) => boolean} */
export const contains = ([x0, y0, x1, y1], { x, y }, margin = 0) =>
  x >= x0 - margin && x <= x1 + margin && y >= y0 - margin && y <= y1 + margin;

/** @type {(a: Rectangle, b: Rectangle) => number} */
export const overlap = (a, b) =>
  area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);

/** @type {(a: Rectangle, b: Rectangle) => number} */
export const iou = (a, b) => overlap(a, b) / (area(a) + area(b) - overlap(a, b));

/** @type {(point: Point, image: Size) => Point} */
export const inside = ({ x, y }, { width, height }) => ({ x: clamp(x, 0, width), y: clamp(y, 0, height) });

/**
 * The rectangle between two corners, on whole pixels and clipped to the image.
 * @param {Rectangle} corners in any order
 * @param {Size} image
 * @returns {Rectangle}
 */
export function tidy(corners, { width, height }) {
  const [x0, y0, x1, y1] = corners.map((value, i) => clamp(Math.round(value), 0, i % 2 ? height : width));
  return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
}

/**
 * Moves a rectangle as far as the image allows, keeping its size.
 * @param {Rectangle} box
 * @param {Point} by
 * @param {Size} image
 * @returns {Rectangle}
 */
export function moved([x0, y0, x1, y1], by, { width, height }) {
  const x = clamp(Math.round(by.x), -x0, width - x1);
  const y = clamp(Math.round(by.y), -y0, height - y1);
  return [x0 + x, y0 + y, x1 + x, y1 + y];
}
