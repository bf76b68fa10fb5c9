/** Draws in image coordinates with lines and text of a fixed size on screen. */

/** @import { Point, Rectangle } from "./geometry.js" */

export const SHADOW = "rgb(0 0 0 / 55%)";
export const ADD = "#2fbf71";
export const CUT = "#f0484e";

/** @param {string} color "#rrggbb". Gives the text colour that reads best on it. */
function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 128 ? "#111216" : "#ffffff";
}

export class Pen {
  /**
   * @param {CanvasRenderingContext2D} context in stage coordinates
   * @param {import("./view.js").View} view
   */
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /**
   * Snapped to whole pixels, which keeps it sharp and on the canvas's fast path.
   * @param {Rectangle} box
   * @returns {[number, number, number, number]} x, y, width, height on the stage
   */
  place([x0, y0, x1, y1]) {
    const { x, y, scale } = this.view;
    const [left, top] = [Math.round(x0 * scale + x), Math.round(y0 * scale + y)];
    return [left, top, Math.round(x1 * scale + x) - left, Math.round(y1 * scale + y) - top];
  }

  /**
   * @param {Rectangle[]} boxes
   * @param {string} color
   * @param {{width?: number, dashed?: boolean}} [style]
   */
  rectangles(boxes, color, { width = 2, dashed = false } = {}) {
    const { context } = this;
    context.strokeStyle = color;
    context.lineWidth = width;
    context.lineJoin = "miter";
    context.lineCap = "butt";
    context.setLineDash(dashed ? [7, 5] : []);
    for (const box of boxes) context.strokeRect(...this.place(box));
    context.setLineDash([]);
  }

  /**
   * @param {Point[]} points
   * @param {string} color
   * @param {number} width on the stage
   */
  line(points, color, width) {
    const { context } = this;
    context.beginPath();
    for (const { x, y } of [points[0], ...points].map((point) => this.view.toStage(point)))
      context.lineTo(x, y);
    context.strokeStyle = color;
    context.lineWidth = width;
    context.lineCap = context.lineJoin = "round";
    context.stroke();
  }

  /**
   * @param {Point} point
   * @param {number} radius on the stage
   * @param {{fill?: string, text?: string}} [style] an open ring if there is no fill
   */
  dot(point, radius, { fill, text } = {}) {
    const { context } = this;
    const { x, y } = this.view.toStage(point);
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    for (const [color, width] of /** @type {const} */ ([
      [SHADOW, 3.5],
      ["#fff", 1.5],
    ])) {
      context.strokeStyle = color;
      context.lineWidth = width;
      context.stroke();
    }
    if (!fill) return;
    context.fillStyle = fill;
    context.fill();
    context.fillStyle = inkOn(fill);
    context.textAlign = "center";
    if (text) context.fillText(text, x, y + 0.5);
  }

  /** @param {import("./labels.js").Click} click */
  click(click) {
    this.dot(click, 6, click.positive ? { fill: ADD, text: "+" } : { fill: CUT, text: "−" });
  }

  /**
   * A name on the top left corner of a box, kept in sight.
   * @param {Rectangle} box
   * @param {string} text
   * @param {string} color
   */
  caption(box, text, color) {
    const { context } = this;
    const [x, y] = this.place(box);
    const [left, top] = [Math.max(x - 1, 0), Math.max(y - 17, 0)];
    context.fillStyle = color;
    context.beginPath();
    context.roundRect(left, top, context.measureText(text).width + 10, 17, [3, 3, 3, 0]);
    context.fill();
    context.fillStyle = inkOn(color);
    context.textAlign = "left";
    context.fillText(text, left + 5, top + 9);
  }

  /** @param {Point} point */
  crosshair(point) {
    const { context, view } = this;
    const { x, y } = view.toStage(point);
    for (const [color, offset] of /** @type {const} */ ([
      ["rgb(0 0 0 / 35%)", 1],
      ["rgb(255 255 255 / 80%)", 0],
    ])) {
      context.fillStyle = color;
      context.fillRect(Math.round(x) + offset, 0, 1, view.stage.height);
      context.fillRect(0, Math.round(y) + offset, view.stage.width, 1);
    }
  }
}
