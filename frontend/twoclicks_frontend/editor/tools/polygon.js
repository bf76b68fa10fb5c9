/** A polygon becomes a true mask, or adds to or cuts from one. */

import { distance } from "../geometry.js";
import { drawingClass, selectedObject, touchUp } from "../objects.js";
import { CUT, SHADOW } from "../pen.js";
import { polygonMask } from "../raster.js";

/**
 * @param {import("../workspace.js").Workspace} workspace
 * @returns {import("./index.js").Tool}
 */
export function polygonTool(workspace) {
  /** @type {import("./index.js").Press[]} The first corner decides whether it adds or cuts. */
  let corners = [];

  function finish() {
    if (corners.length < 3) return;
    const [{ cut, join }] = corners;
    const object = cut || join ? selectedObject(workspace) : null;
    // The corners wait for a class to be chosen.
    if (!object && !cut && drawingClass(workspace) === null) return;
    const patch = polygonMask(
      corners.map(({ x, y }) => [x, y]),
      workspace.sheet.image,
    );
    corners = [];
    touchUp(workspace, object, patch, cut);
  }

  return {
    cuts: true,
    editsSelection: true,
    hint() {
      if (corners.length)
        return "Click the first corner, or press Enter, to close. Backspace takes a corner back.";
      const more = selectedObject(workspace)
        ? " Add (or Shift) joins it to the selection, and Cut (or Alt) cuts it out."
        : "";
      return `Click the corners of an object.${more}`;
    },
    busy: () => corners.length > 0,
    up(press) {
      const closes = [corners[0], corners.at(-1)].some(
        (corner) => corner && distance(corner, press) < press.reach,
      );
      if (closes) finish();
      else corners.push(press);
    },
    finish,
    back: () => corners.pop(),
    cancel: () => (corners = []),
    draw(pen, cursor) {
      if (!corners.length) return;
      const color = corners[0].cut ? CUT : workspace.classes.get(workspace.classId).color;
      const path = cursor ? [...corners, cursor] : corners;
      pen.line(path, SHADOW, 4);
      pen.line(path, color, 2);
      for (const corner of corners) pen.dot(corner, corner === corners[0] ? 5 : 2.5, { fill: color });
    },
  };
}
