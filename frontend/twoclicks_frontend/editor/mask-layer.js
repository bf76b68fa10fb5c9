/** Every mask, stroke and prediction on one cached layer the size of the stage. */

import { largestFirst, paintMasks } from "./mask-painter.js";
import { maskOf } from "./rle.js";
import { scribbleMask } from "./scribbles.js";

/** @import { Size } from "./geometry.js" */

/** @import { Paint, Placement } from "./mask-painter.js" */
/** @import { Workspace } from "./workspace.js" */

const UNSURE = "#ffd23f";
/** While the view moves, repainting takes at most one part in this many of the time. */
const REST_FACTOR = 6;

/**
 * @param {import("./labels.js").Scribble[]} strokes
 * @param {import("./classes.js").Classes} classes
 * @param {Size} image
 * @returns {Paint[]}
 */
export function strokePaints(strokes, classes, image) {
  return strokes.map((stroke) => {
    const fill = stroke.erase ? 0 : 0.9;
    return {
      mask: scribbleMask(stroke, image),
      color: classes.get(stroke.class_id).color,
      fill,
      outline: fill,
    };
  });
}

/** @param {Workspace} workspace Gives what to paint, in groups that are laid over each other. */
function collect(workspace) {
  const { sheet, classes, settings } = workspace;
  const { labels, overlay, selection } = sheet;
  const { opacity } = settings;
  // Predictions are striped, so that nobody takes them for labels.
  const stripes = { hatched: true, fill: opacity * 1.8, outline: opacity * 1.8 };
  /** @type {Paint[]} */
  const beliefs = (settings.prediction && !overlay.taken ? overlay.masks : [])
    .filter(({ class_id }) => !workspace.hiddenClasses.has(classes.get(class_id).id))
    .map(({ class_id, rle }) => ({ mask: maskOf(rle), color: classes.get(class_id).color, ...stripes }));
  const objects = [...labels.boxes, ...labels.masks].flatMap((object) => {
    const mask = "rle" in object ? maskOf(object.rle) : sheet.boxMasks.shown(object);
    const fill = object === selection ? opacity * 1.3 : opacity;
    return mask && workspace.shows(object) ? { mask, color: classes.get(object.class_id).color, fill } : [];
  });
  const unsure = settings[workspace.unsureSetting] && overlay.unsure ? [maskOf(overlay.unsure)] : [];
  const strokes = labels.scribbles.filter((stroke) => stroke.erase || workspace.shows(stroke));
  return [
    // Labels replace the live model's guess, but any other source is there to be compared with them.
    ...(workspace.source ? [largestFirst(objects), beliefs] : [[...beliefs, ...largestFirst(objects)]]),
    unsure.map((mask) => ({ mask, color: UNSURE, fill: 0.6, outline: 0.6 })),
    strokePaints(strokes, classes, sheet.image),
  ].filter((group) => group.length);
}

export class MaskLayer {
  #canvas = new OffscreenCanvas(1, 1);
  #context = /** @type {OffscreenCanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
  /** @type {Paint[][]} */
  #groups = [];
  /** @type {Placement | null} Where the image lay when the layer was painted; null once its content is stale. */
  #painted = null;
  #restUntil = 0;
  #workspace;

  /** @param {Workspace} workspace */
  constructor(workspace) {
    this.#workspace = workspace;
    workspace.watch(
      () => {
        const { sheet, view, classes, settings, hiddenClasses, labelsHidden } = workspace;
        const content = [sheet, sheet.labels, sheet.selection, sheet.boxMasks.version, sheet.overlay.masks];
        return [...content, view.stage, classes, settings, hiddenClasses, labelsHidden, workspace.source];
      },
      () => {
        this.#groups = collect(workspace);
        this.#painted = null;
      },
    );
  }

  /**
   * A layer that is costly to paint is stretched to follow the view, and painted anew every few frames.
   * @param {CanvasRenderingContext2D} context with no transform
   * @param {Placement} place
   */
  draw(context, place) {
    if (!this.#groups.length) return;
    let from = this.#painted;
    const moved = from && (from.x !== place.x || from.y !== place.y || from.width !== place.width);
    if (!from || (moved && performance.now() >= this.#restUntil)) from = this.#paint(context.canvas, place);
    else if (moved) this.#workspace.changed();
    const zoom = place.width / from.width;
    const { width, height } = this.#canvas;
    context.imageSmoothingEnabled = false;
    context.drawImage(
      this.#canvas,
      place.x - from.x * zoom,
      place.y - from.y * zoom,
      width * zoom,
      height * zoom,
    );
  }

  /**
   * @param {Size} size
   * @param {Placement} place
   */
  #paint({ width, height }, place) {
    const started = performance.now();
    Object.assign(this.#canvas, { width, height });
    for (const group of this.#groups)
      paintMasks(this.#context, group, place, Math.round(devicePixelRatio) || 1);
    this.#restUntil = started + (performance.now() - started) * REST_FACTOR;
    this.#painted = place;
    return place;
  }
}
