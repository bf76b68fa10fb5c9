/** Where the image lies on the stage. Stage coordinates are CSS pixels from its top left corner. */

import { clamp } from "./geometry.js";

/** @import { Point, Rectangle, Size } from "./geometry.js" */

const MARGIN = 16;
const MAX_SCALE = 64;

export class View {
  x = 0;
  y = 0;
  /** Stage pixels for each image pixel. */
  scale = 1;
  /** @type {Size} */
  stage = { width: 1, height: 1 };
  /** @type {Size} */
  image = { width: 1, height: 1 };
  #fitted = true;

  get #fitScale() {
    const { stage, image } = this;
    return Math.max(
      Math.min((stage.width - 2 * MARGIN) / image.width, (stage.height - 2 * MARGIN) / image.height),
      1e-3,
    );
  }

  get centre() {
    return { x: this.stage.width / 2, y: this.stage.height / 2 };
  }

  /** @returns {Rectangle} The part of the image's plane that the stage shows. */
  get visible() {
    const { x, y } = this.toImage({ x: 0, y: 0 });
    return [x, y, x + this.stage.width / this.scale, y + this.stage.height / this.scale];
  }

  /** @param {Point} point */
  toImage({ x, y }) {
    return { x: (x - this.x) / this.scale, y: (y - this.y) / this.scale };
  }

  /** @param {Point} point */
  toStage({ x, y }) {
    return { x: x * this.scale + this.x, y: y * this.scale + this.y };
  }

  /**
   * @param {Size} image
   * @param {boolean} keepZoom for an image of the same size as the last
   */
  show(image, keepZoom) {
    const same = image.width === this.image.width && image.height === this.image.height;
    this.image = image;
    if (!keepZoom || !same) this.fit();
  }

  /** @param {Size} stage */
  resize(stage) {
    this.stage = stage;
    if (this.#fitted) this.fit();
  }

  fit() {
    this.scale = this.#fitScale;
    this.x = (this.stage.width - this.image.width * this.scale) / 2;
    this.y = (this.stage.height - this.image.height * this.scale) / 2;
    this.#fitted = true;
  }

  /**
   * Some of the image always stays in sight.
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    const kept = 3 * MARGIN;
    this.x = clamp(this.x + dx, kept - this.image.width * this.scale, this.stage.width - kept);
    this.y = clamp(this.y + dy, kept - this.image.height * this.scale, this.stage.height - kept);
    this.#fitted = false;
  }

  /**
   * @param {number} factor
   * @param {Point} at the point of the stage that stays in place
   */
  zoom(factor, at) {
    const anchor = this.toImage(at);
    this.scale = clamp(
      this.scale * factor,
      Math.min(this.#fitScale / 2, 1),
      Math.max(MAX_SCALE, this.#fitScale),
    );
    const now = this.toStage(anchor);
    this.pan(at.x - now.x, at.y - now.y);
  }

  /** @param {Rectangle} box Brought to the centre, unless its middle is in sight. */
  reveal([x0, y0, x1, y1]) {
    const { x, y } = this.toStage({ x: (x0 + x1) / 2, y: (y0 + y1) / 2 });
    if (x < 0 || y < 0 || x > this.stage.width || y > this.stage.height)
      this.pan(this.centre.x - x, this.centre.y - y);
  }
}
