/** The three brushes: scribbles, true masks, and the eraser, which serves both. */

import { toast } from "../../lib/toast.js";
import { distance } from "../geometry.js";
import { drawingClass, selectedObject, touchUp } from "../objects.js";
import { strokeMask } from "../raster.js";
import { intersect } from "../rle.js";
import { scribbleMask, withoutErased } from "../scribbles.js";

/** @import { Scribble } from "../labels.js" */
/** @import { Workspace } from "../workspace.js" */
/** @import { Press, Tool } from "./index.js" */
/** @typedef {Pick<Scribble, "points" | "radius">} Stroke */

const MAX_POINTS = 20_000;
/** In image pixels. Any thinner, and a stroke could pass between pixel centres. */
const MIN_RADIUS = 0.75;
const MAX_RADIUS = 2000;
const RUBBING = "#101114a0";

/** @param {number} value */
const tenths = (value) => Math.round(value * 10) / 10;

/**
 * @param {Workspace} workspace
 * @param {{hint: () => string, color: (cut: boolean) => string, commit: (stroke: Stroke, cut: boolean) => void}} kind
 * @returns {Tool}
 */
function brush(workspace, { hint, color, commit }) {
  /** @type {Press[]} */
  let path = [];
  const radius = () =>
    Math.min(
      Math.max(tenths(workspace.settings.brushSize / 2 / workspace.view.scale), MIN_RADIUS),
      MAX_RADIUS,
    );
  const cancel = () => (path = []);
  /** @param {Press} press */
  const move = (press) => {
    const last = path.at(-1);
    const spacing = Math.max(radius() / 4, 1.5 / workspace.view.scale);
    if (last && distance(last, press) >= spacing && path.length < MAX_POINTS - 1) path.push(press);
  };

  return {
    strokes: true,
    hint,
    busy: () => path.length > 0,
    down: (press) => (path = [press]),
    move,
    up(press) {
      if (!path.length) return;
      if (distance(path[path.length - 1], press)) path.push(press);
      commit({ points: path.map(({ x, y }) => [tenths(x), tenths(y)]), radius: radius() }, path[0].cut);
      cancel();
    },
    abort: cancel,
    cancel,
    draw(pen, cursor) {
      const size = radius() * workspace.view.scale;
      if (path.length) pen.line(cursor ? [...path, cursor] : path, color(path[0].cut), 2 * size);
      if (cursor) pen.dot(cursor, size);
    },
  };
}

/**
 * @param {Workspace} workspace
 * @returns {Tool}
 */
export function scribbleTool(workspace) {
  /** @param {boolean} inverted */
  const isBackground = (inverted) => workspace.background !== inverted;
  return brush(workspace, {
    hint: () =>
      workspace.background
        ? "Scribble on what belongs to no class. Press a class's number to go back."
        : "Scribble inside an object. Right-drag, or press 0, to scribble on background.",
    color: (cut) => `${workspace.classes.get(isBackground(cut) ? null : workspace.classId).color}e6`,
    commit(stroke, cut) {
      const { sheet } = workspace;
      const classId = isBackground(cut) ? null : drawingClass(workspace);
      const scribble = { class_id: classId, ...stroke };
      if ((classId === null && !isBackground(cut)) || !scribbleMask(scribble, sheet.image).area) return;
      sheet.edit({ ...sheet.labels, scribbles: [...sheet.labels.scribbles, scribble] });
    },
  });
}

/**
 * @param {Workspace} workspace
 * @returns {Tool}
 */
export function maskBrushTool(workspace) {
  const tool = brush(workspace, {
    hint: () =>
      selectedObject(workspace)
        ? "Paint to add to the selected mask; right-drag or Alt cuts. Enter finishes it."
        : "Paint to start a mask, or select an object to touch it up.",
    color: (cut) =>
      cut
        ? RUBBING
        : `${workspace.classes.get(selectedObject(workspace)?.class_id ?? workspace.classId).color}99`,
    commit: (stroke, cut) =>
      touchUp(workspace, selectedObject(workspace), strokeMask(stroke, workspace.sheet.image), cut),
  });
  return { ...tool, cuts: true, editsSelection: true };
}

/**
 * @param {Workspace} workspace
 * @returns {Tool}
 */
export function eraserTool(workspace) {
  const tool = brush(workspace, {
    hint: () =>
      selectedObject(workspace)
        ? "Erases from the selected mask. Press Esc to erase scribbles instead."
        : "Erases scribbles. Select an object to erase from its mask.",
    color: () => RUBBING,
    commit(stroke) {
      const { sheet } = workspace;
      const object = selectedObject(workspace);
      const patch = strokeMask(stroke, sheet.image);
      if (object) return touchUp(workspace, object, patch, true);
      const before = sheet.labels.scribbles;
      // An erasing stroke takes away every class under it.
      const hidden = before.filter((one) => !one.erase && !workspace.shows(one));
      if (hidden.some((one) => intersect(scribbleMask(one, sheet.image), patch).area))
        return toast("That would erase a hidden scribble too. Show it first.", { error: true });
      const scribbles = withoutErased([...before, { class_id: null, ...stroke, erase: true }], sheet.image);
      const changed = scribbles.length !== before.length || scribbles.at(-1) !== before.at(-1);
      if (changed) sheet.edit({ ...sheet.labels, scribbles });
    },
  });
  return { ...tool, editsSelection: true };
}
