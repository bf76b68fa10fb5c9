/** Boxes and done areas: two clicks on opposite corners, or one drag. */

import { area, distance, tidy } from "../geometry.js";
import { drawingClass } from "../objects.js";
import { ADD, SHADOW } from "../pen.js";

/** @import { Point, Rectangle } from "../geometry.js" */
/** @import { Workspace } from "../workspace.js" */
/** @import { Tool } from "./index.js" */

/**
 * @param {Workspace} workspace
 * @param {{hint: string, color: () => string, commit: (box: Rectangle) => void, masked?: boolean}} kind
 * @returns {Tool}
 */
function rectangleTool(workspace, { hint, color, commit, masked = false }) {
  /** @type {Point | null} */
  let corner = null;
  let firstPress = false;
  /** @type {(a: Point, b: Point) => Rectangle} */
  const between = (a, b) => tidy([a.x, a.y, b.x, b.y], workspace.sheet.image);

  return {
    hint: () => (corner ? "Click the opposite corner. Esc cancels." : hint),
    busy: () => corner !== null,
    down(press) {
      firstPress = !corner;
      corner ??= press;
    },
    up(press) {
      if (!corner) return;
      const near = distance(corner, press) < press.reach;
      if (near && firstPress) return;
      const box = between(corner, press);
      corner = null;
      if (!near && area(box)) commit(box);
    },
    prompt(press) {
      if (!masked || !corner || distance(corner, press) < press.reach) return null;
      const box = between(corner, press);
      return area(box) ? { box } : null;
    },
    abort() {
      if (firstPress) corner = null;
    },
    cancel: () => (corner = null),
    draw(pen, cursor) {
      if (cursor && workspace.settings.crosshair) pen.crosshair(cursor);
      if (corner && cursor) {
        pen.rectangles([between(corner, cursor)], SHADOW, { width: 4 });
        pen.rectangles([between(corner, cursor)], color());
      }
      if (corner) pen.dot(corner, 3, { fill: color() });
    },
  };
}

/** @param {Workspace} workspace */
export const boxTool = (workspace) =>
  rectangleTool(workspace, {
    hint: "Click two opposite corners of an object, or drag across it.",
    color: () => workspace.classes.get(workspace.classId).color,
    masked: true,
    commit(box) {
      const classId = drawingClass(workspace);
      if (classId !== null) workspace.sheet.replace(null, { class_id: classId, box });
    },
  });

/** @param {Workspace} workspace */
export const areaTool = (workspace) =>
  rectangleTool(workspace, {
    hint: "Draw a rectangle in which every object has a box or a mask. The rest of it counts as background.",
    color: () => ADD,
    commit: (box) =>
      workspace.sheet.replace(null, { box, class_ids: workspace.classes.active.map((one) => one.id) }),
  });
