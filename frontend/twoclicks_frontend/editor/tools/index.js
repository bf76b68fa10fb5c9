/** The tools. They are made anew for each image, so nothing half drawn follows to the next. */

import { areaTool, boxTool } from "./box.js";
import { eraserTool, maskBrushTool, scribbleTool } from "./brush.js";
import { clickTool } from "./click.js";
import { commentTool } from "./comment.js";
import { polygonTool } from "./polygon.js";
import { selectTool } from "./select.js";

/** @import { Point } from "../geometry.js" */

/**
 * A pointer's place in image pixels. `reach` is how near counts as a hit; `cut` is whether it takes away,
 * and `join` whether a polygon adds to the selection.
 * @typedef {Point & {reach: number, cut: boolean, join: boolean}} Press
 */

/**
 * @typedef {object} Tool
 * @property {() => string} hint What to do next, in a line.
 * @property {(press: Press) => void} [down]
 * @property {(press: Press) => void} [move] With or without a press.
 * @property {(press: Press) => void} [up]
 * @property {(press: Press) => import("../labels.js").Prompt | null} [prompt] What `up` would ask the model for.
 * @property {() => void} [abort] Forgets the current press, as when it turns out to be a pinch.
 * @property {() => void} [cancel] Forgets everything unfinished.
 * @property {() => void} [finish] Enter, while busy.
 * @property {() => void} [back] Backspace or undo, while busy.
 * @property {() => boolean} [busy] Whether something is half drawn.
 * @property {() => import("../labels.js").Shape | undefined} [dragged] A shape that the tool draws itself for now.
 * @property {() => string} [cursor]
 * @property {(pen: import("../pen.js").Pen, cursor: Point | null) => void} [draw]
 * @property {boolean} [strokes] Whether it is a brush.
 * @property {boolean} [cuts] Whether it can add or cut.
 * @property {boolean} [editsSelection]
 */

/** @typedef {"select" | "box" | "click" | "polygon" | "maskBrush" | "scribble" | "eraser" | "tag" | "area" | "comment"} ToolName */

/**
 * @param {import("../workspace.js").Workspace} workspace
 * @returns {Record<ToolName, Tool>}
 */
export const makeTools = (workspace) => ({
  select: selectTool(workspace),
  box: boxTool(workspace),
  click: clickTool(workspace),
  polygon: polygonTool(workspace),
  maskBrush: maskBrushTool(workspace),
  scribble: scribbleTool(workspace),
  eraser: eraserTool(workspace),
  tag: {
    hint: () => "Press a class's number, or click its name, to tag the image.",
    cursor: () => "default",
  },
  area: areaTool(workspace),
  comment: commentTool(workspace),
});
