/** Picks objects, and moves and resizes boxes. A drag on anything else pans. */

import { contains, distance, moved, tidy } from "../geometry.js";
import { isMask, isRegion, isSuggestion } from "../labels.js";
import { reshape, shapeAt } from "../objects.js";
import { appearance } from "../renderer.js";

/** @import { Rectangle } from "../geometry.js" */
/** @import { Shape, TrueMask } from "../labels.js" */
/** @import { Press } from "./index.js" */

/**
 * The sides of a box that a press takes hold of, as indices into it.
 * @param {Rectangle} box
 * @param {Press} press
 */
function sidesAt(box, press) {
  if (!contains(box, press, press.reach)) return [];
  return [press.x, press.y].flatMap((value, axis) => {
    // The middle of a small box is kept for moving it.
    const inward = Math.min(press.reach, (box[axis + 2] - box[axis]) / 4);
    return value <= box[axis] + inward ? [axis] : value >= box[axis + 2] - inward ? [axis + 2] : [];
  });
}

/** @type {Record<string, string>} */
const RESIZE_CURSORS = {
  0: "ew",
  2: "ew",
  1: "ns",
  3: "ns",
  "0,1": "nwse",
  "2,3": "nwse",
  "0,3": "nesw",
  "2,1": "nesw",
};

/**
 * @param {import("../workspace.js").Workspace} workspace
 * @returns {import("./index.js").Tool}
 */
export function selectTool(workspace) {
  /** @type {{start: Press, shape: Exclude<Shape, TrueMask> | null, sides: number[], box: Rectangle | null} | null} */
  let drag = null;
  let cursor = "default";
  const cancel = () => (drag = null);

  /** @param {Press} press The selected box's edges win over whatever lies under them. */
  function grip(press) {
    const { selection } = workspace.sheet;
    const sides = selection && !isMask(selection) ? sidesAt(selection.box, press) : [];
    return { shape: sides.length ? selection : shapeAt(workspace, press, press.reach), sides };
  }

  return {
    hint() {
      const { selection } = workspace.sheet;
      if (isSuggestion(selection))
        return "A suggestion: Enter accepts it, Delete dismisses it, dragging fixes it.";
      if (isMask(selection))
        return "A number changes its class. Touch it up with the mask brush or the click tool.";
      if (isRegion(selection)) return "Every object in this rectangle is promised to have a box or a mask.";
      return selection
        ? "Drag to move or resize. Arrows nudge, and a number changes its class."
        : "Click an object to select it. Drag elsewhere to pan.";
    },
    cursor: () => cursor,
    busy: () => Boolean(drag?.box),
    dragged: () => (drag?.box && drag.shape) || undefined,
    down(press) {
      const { shape, sides } = grip(press);
      workspace.sheet.select(shape);
      drag = { start: press, shape: isMask(shape) ? null : shape, sides, box: null };
    },
    move(press) {
      const { view, sheet } = workspace;
      if (!drag) {
        const { shape, sides } = grip(press);
        workspace.hovered = shape;
        cursor = sides.length
          ? `${RESIZE_CURSORS[`${sides}`]}-resize`
          : !shape
            ? "default"
            : isMask(shape)
              ? "pointer"
              : "move";
        return;
      }
      const { start, shape, sides } = drag;
      const by = { x: press.x - start.x, y: press.y - start.y };
      if (!shape) return view.pan(by.x * view.scale, by.y * view.scale);
      if (!drag.box && distance(start, press) < press.reach / 2) return;
      const pulled = /** @type {Rectangle} */ (
        shape.box.map((side, i) => side + (sides.includes(i) ? (i % 2 ? by.y : by.x) : 0))
      );
      drag.box = sides.length ? tidy(pulled, sheet.image) : moved(shape.box, by, sheet.image);
    },
    up() {
      // Someone else's save, or a key, may have replaced the shape during the drag.
      if (drag?.box && drag.shape && drag.shape === workspace.sheet.selection)
        reshape(workspace, drag.shape, drag.box);
      cancel();
    },
    abort: cancel,
    cancel,
    draw(pen) {
      const { selection } = workspace.sheet;
      if (!selection || isMask(selection) || !workspace.shows(selection)) return;
      const [x0, y0, x1, y1] = drag?.box ?? selection.box;
      const { color } = appearance(workspace, selection);
      if (drag?.box) pen.rectangles([drag.box], color);
      const [xs, ys] = [
        [x0, x1],
        [y0, y1],
      ].map(([low, high]) =>
        (high - low) * workspace.view.scale > 36 ? [low, high, (low + high) / 2] : [low, high],
      );
      for (const x of xs) {
        for (const y of ys) if (x !== xs[2] || y !== ys[2]) pen.dot({ x, y }, 3.5, { fill: color });
      }
    },
  };
}
