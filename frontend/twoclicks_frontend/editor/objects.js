/** What can be done to the objects of an image. */

import { toast } from "../lib/toast.js";
import { area, contains, moved, tidy } from "./geometry.js";
import { boundsOf, flagsOf, isBox, isMask, isRegion, isSuggestion } from "./labels.js";
import { covers, encodeRle, maskOf, subtract, unite } from "./rle.js";

/** @import { Point, Rectangle } from "./geometry.js" */
/** @import { Box, Origin, Shape, Suggestion, TrueMask } from "./labels.js" */
/** @import { Mask } from "./rle.js" */
/** @import { Workspace } from "./workspace.js" */

export const CROWD_HAS_NO_MASK =
  "A crowd's box has no mask. Draw one in its place, and mark that as a crowd.";

/**
 * The smallest shape at a point. A done area is picked by its edge alone, as it lies around other things.
 * @param {Workspace} workspace
 * @param {Point} point
 * @param {number} margin
 */
export function shapeAt(workspace, point, margin) {
  const hits = workspace.shapes.filter((shape) => {
    if (isMask(shape)) return covers(maskOf(shape.rle), point);
    return contains(shape.box, point, margin) && !(isRegion(shape) && contains(shape.box, point, -margin));
  });
  /** @param {Shape} shape */
  const size = (shape) => (isMask(shape) ? maskOf(shape.rle).area : area(shape.box));
  return hits.filter((shape) => workspace.shows(shape)).sort((a, b) => size(a) - size(b))[0] ?? null;
}

/** @param {Workspace} workspace Gives the selection if it is a box or a mask. */
export function selectedObject({ sheet: { selection } }) {
  return isMask(selection) || isBox(selection) ? selection : null;
}

/** @param {Workspace} workspace Gives the class to draw with, brought into sight, or says that there is none. */
export function drawingClass(workspace) {
  const verb = workspace.classes.active.length ? "Choose" : "Add";
  if (workspace.classId === null) toast(`${verb} a class first: press C and type its name.`, { error: true });
  if (workspace.hiddenClasses.has(workspace.classId)) workspace.toggleHidden(workspace.classId);
  workspace.labelsHidden = false;
  return workspace.classId;
}

/**
 * Makes a class the one to draw with. It also relabels a picked object, or toggles the tag with the tag tool.
 * @param {Workspace} workspace
 * @param {number} classId
 */
export function chooseClass(workspace, classId) {
  const { sheet } = workspace;
  const { selection } = sheet;
  workspace.classId = classId;
  workspace.background = false;
  // The next click starts another object, even while the last one's mask is on its way.
  workspace.tools.click.cancel?.();
  if (workspace.toolName === "tag") toggleTag(workspace, classId);
  else if (!selection || !sheet.picked || isRegion(selection)) sheet.select(null);
  else if (isSuggestion(selection)) fixSuggestion(workspace, selection, { class_id: classId });
  else if (selection.class_id !== classId) sheet.replace(selection, { ...selection, class_id: classId });
  workspace.changed();
}

/**
 * @param {Workspace} workspace
 * @param {number} classId
 */
export function toggleTag({ sheet, classes }, classId) {
  const others = sheet.labels.tags.filter((id) => classes.get(id).id !== classId);
  sheet.edit({
    ...sheet.labels,
    tags: others.length < sheet.labels.tags.length ? others : [...others, classId],
  });
}

/**
 * @param {Workspace} workspace
 * @param {Suggestion} suggestion
 * @returns {Box}
 */
const boxFrom = ({ sheet }, { class_id, box }) => ({
  class_id,
  box: tidy(box, sheet.image),
  origin: "suggestion",
});

/**
 * Accepts a suggestion with changes. It is dismissed too, in case the result no longer covers it.
 * @param {Workspace} workspace
 * @param {Suggestion} suggestion
 * @param {Partial<Box>} changes
 */
function fixSuggestion(workspace, suggestion, changes) {
  workspace.sheet.replace(suggestion, { ...boxFrom(workspace, suggestion), ...changes });
  if (changes.box) workspace.sheet.overlay.dismiss(suggestion);
}

/**
 * @param {Workspace} workspace
 * @param {Suggestion[]} suggestions
 */
export function acceptSuggestions(workspace, suggestions) {
  const { sheet } = workspace;
  const boxes = suggestions
    .map((suggestion) => boxFrom(workspace, suggestion))
    .filter(({ box }) => area(box));
  sheet.edit(
    { ...sheet.labels, boxes: [...sheet.labels.boxes, ...boxes] },
    { select: revealNext(workspace, suggestions) },
  );
}

/**
 * Gives the suggestion to select once these are dealt with, brought into sight, so that one key works through them all.
 * @param {Workspace} workspace
 * @param {Suggestion[]} settled
 */
function revealNext(workspace, settled) {
  const { sheet, view } = workspace;
  if (!isSuggestion(sheet.selection)) return sheet.selection;
  const next = sheet.overlay
    .suggestions(sheet.labels)
    .find((one) => workspace.shows(one) && !settled.some(({ box }) => `${box}` === `${one.box}`));
  if (next) view.reveal(next.box);
  return next ?? null;
}

/**
 * Deletes a label, or dismisses a suggestion.
 * @param {Workspace} workspace
 * @param {Shape} shape
 */
export function remove(workspace, shape) {
  const { sheet } = workspace;
  if (!isSuggestion(shape)) return sheet.replace(shape, null);
  // The labels stay as they are, but the dismissal gets its step of undo.
  sheet.edit(sheet.labels, { select: revealNext(workspace, [shape]) });
  sheet.overlay.dismiss(shape);
}

/**
 * @param {Workspace} workspace
 * @param {Exclude<Shape, TrueMask>} shape
 * @param {Rectangle} box
 * @param {string} [run]
 */
export function reshape(workspace, shape, box, run) {
  if (!area(box) || `${box}` === `${shape.box}`) return;
  if (isSuggestion(shape)) return fixSuggestion(workspace, shape, { box });
  const clicks = isBox(shape) ? { clicks: shape.clicks?.filter((click) => contains(box, click)) } : {};
  workspace.sheet.replace(shape, { ...shape, box, ...clicks }, run);
}

/**
 * Moves the selected box, or with `resize` its bottom right corner.
 * @param {Workspace} workspace
 * @param {Point} by
 * @param {boolean} resize
 */
export function nudge(workspace, by, resize) {
  const { selection, image } = workspace.sheet;
  if (!selection || isMask(selection)) return;
  const [x0, y0, x1, y1] = selection.box;
  const resized = tidy([x0, y0, Math.max(x1 + by.x, x0 + 1), Math.max(y1 + by.y, y0 + 1)], image);
  reshape(workspace, selection, resize ? resized : moved(selection.box, by, image), "nudge");
}

/**
 * @param {Workspace} workspace
 * @param {Box | TrueMask} object
 */
export function toggleCrowd({ sheet }, object) {
  sheet.replace(object, { ...object, crowd: !object.crowd });
}

/** @param {Workspace} workspace */
export function duplicate({ sheet, view }) {
  const { selection, image } = sheet;
  if (!isBox(selection)) return;
  const step = Math.max(12 / view.scale, 1);
  const [, , x1, y1] = selection.box;
  const by = { x: x1 + step > image.width ? -step : step, y: y1 + step > image.height ? -step : step };
  sheet.replace(null, {
    class_id: selection.class_id,
    box: moved(selection.box, by, image),
    ...flagsOf(selection),
  });
  sheet.select(sheet.selection);
}

/**
 * @param {Workspace} workspace
 * @param {number} step 1 or -1
 */
export function selectAlong(workspace, step) {
  const { sheet } = workspace;
  const shapes = workspace.shapes.filter((shape) => workspace.shows(shape));
  const at = sheet.selection ? shapes.indexOf(sheet.selection) : -1;
  pick(workspace, shapes.at(at < 0 ? Math.min(step, 0) : (at + step) % shapes.length) ?? null);
}

/**
 * @param {Workspace} workspace
 * @param {Shape | null} shape
 */
export function pick({ sheet, view }, shape) {
  sheet.select(shape);
  if (shape) view.reveal(boundsOf(shape));
}

/**
 * An object's pixels. For a box whose mask has not come yet, says so and gives null.
 * @param {Workspace} workspace
 * @param {Box | TrueMask} object
 */
function pixelsOf({ sheet }, object) {
  const mask = isMask(object) ? maskOf(object.rle) : sheet.boxMasks.get(object);
  const late = "This box's mask is not ready yet. Try again when it shows.";
  if (!mask) toast(object.crowd ? CROWD_HAS_NO_MASK : late, { error: true });
  return mask;
}

/** @type {(object: Box | TrueMask, mask: Mask, origin: Origin) => TrueMask} */
const asMask = (object, mask, origin) => ({
  class_id: object.class_id,
  rle: encodeRle(mask),
  origin,
  ...flagsOf(object),
});

/** @param {Workspace} workspace Makes the selected box's mask a true mask, in place of the box. */
export function acceptMask(workspace) {
  const { sheet } = workspace;
  if (!isBox(sheet.selection)) return;
  if (sheet.selection.crowd) return sheet.select(null);
  const mask = pixelsOf(workspace, sheet.selection);
  if (mask && !mask.area)
    toast("The mask is empty. Click inside the object with the click tool.", { error: true });
  if (!mask?.area) return;
  const origin = sheet.selection.origin === "suggestion" ? "suggestion" : "prompt";
  sheet.replace(sheet.selection, asMask(sheet.selection, mask, origin));
  sheet.select(null);
}

/**
 * Adds a patch to an object or cuts it out, which leaves a true mask. With no object, the patch starts one.
 * @param {Workspace} workspace
 * @param {Box | TrueMask | null} object
 * @param {Mask} patch
 * @param {boolean} cut
 */
export function touchUp(workspace, object, patch, cut) {
  const { sheet } = workspace;
  if (!patch.area) return;
  if (!object) {
    if (cut) return toast("Select the object to cut from first.", { error: true });
    const classId = drawingClass(workspace);
    if (classId !== null) sheet.replace(null, { class_id: classId, rle: encodeRle(patch) });
    return;
  }
  const before = pixelsOf(workspace, object);
  const mask = before && (cut ? subtract : unite)(before, patch);
  if (!mask || mask.area === before?.area) return;
  const origin = object.origin ?? (isMask(object) ? "person" : "prompt");
  sheet.replace(object, mask.area ? asMask(object, mask, origin) : null);
}
