/** Correcting a pseudo-label: it becomes ordinary true masks, one for each object, to be edited like any other. */

import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { toast } from "../lib/toast.js";
import { area, overlap } from "./geometry.js";
import { flagsOf, notDone } from "./labels.js";
import { piecesOf } from "./pieces.js";
import { encodeRle, maskOf, subtract } from "./rle.js";
import { mayLeave } from "./workflow.js";

/** @import { Box, TrueMask } from "./labels.js" */
/** @import { Workspace } from "./workspace.js" */

/** Well under the server's limit of masks for an image. */
const MOST_OBJECTS = 1000;
/** A mask stands for a box if its bounds cover this share of the box. */
const COVERED_SHARE = 0.25;

/** @param {Workspace} workspace */
export const canCorrect = ({ source, settings, sheet: { overlay } }) =>
  source === "pseudo" && settings.prediction && overlay.masks.length > 0 && !overlay.taken;

/**
 * The pseudo-label's objects, without the pixels that a true mask already has.
 * @param {Workspace} workspace
 * @returns {TrueMask[]}
 */
function newMasks({ sheet: { overlay, labels }, classes }) {
  return overlay.masks.flatMap(({ class_id, rle }) => {
    const { id, archived } = classes.get(class_id);
    if (archived || id === null) return [];
    const free = labels.masks.reduce((rest, mask) => subtract(rest, maskOf(mask.rle)), maskOf(rle));
    return piecesOf(free, Math.floor(MOST_OBJECTS / overlay.masks.length)).map((piece) => ({
      class_id: id,
      rle: encodeRle(piece),
      origin: /** @type {const} */ ("suggestion"),
    }));
  });
}

/**
 * Gives the boxes to remove, or null if the person calls it off.
 * @param {Box[]} boxes
 */
async function askAboutBoxes(boxes) {
  const replace = h("input", { type: "checkbox", checked: true });
  const content = [
    h(
      "p",
      {},
      "Some of these objects already have a box. A box that stays goes on claiming its own mask, whatever you erase.",
    ),
    h(
      "label",
      { class: "row" },
      replace,
      `Replace ${count(boxes.length, "box", "boxes")} with the new masks`,
    ),
  ];
  if (!(await ask("Correct the pseudo-label", content, { action: "Make the masks" }))) return null;
  return replace.checked ? boxes : [];
}

/** @param {Workspace} workspace One step of undo. No label goes without the person's word. */
export async function correct(workspace) {
  if (!mayLeave(workspace)) return;
  const { sheet, classes } = workspace;
  const { labels } = sheet;
  const masks = newMasks(workspace);
  if (!masks.length) return toast("The pseudo-label adds nothing to this image's masks.");
  /** @param {Box} box Gives the new mask that covers most of it, if any covers enough. */
  const heirOf = ({ box, class_id }) => {
    const cover = (/** @type {TrueMask} */ mask) => overlap(box, maskOf(mask.rle).bounds) / area(box);
    return masks
      .filter((mask) => mask.class_id === classes.get(class_id).id && cover(mask) >= COVERED_SHARE)
      .sort((a, b) => cover(b) - cover(a))
      .at(0);
  };
  const covered = labels.boxes.filter((box) => !box.crowd && heirOf(box));
  const removed = covered.length ? await askAboutBoxes(covered) : [];
  if (!removed) return;
  if (workspace.sheet !== sheet || sheet.labels !== labels)
    return toast("The image or its labels changed meanwhile, so no mask was made. Look again.", {
      error: true,
    });
  const boxes = labels.boxes.filter((box) => !removed.includes(box));
  for (const box of removed) Object.assign(heirOf(box) ?? {}, flagsOf(box));
  // Nobody has checked these masks yet, so the image cannot stay done.
  sheet.edit(notDone({ ...labels, boxes, masks: [...labels.masks, ...masks] }), { select: null });
  sheet.overlay.markTaken();
  Object.assign(workspace, { labelsHidden: false, hiddenClasses: new Set() });
  workspace.useTool("select");
  toast(`Made ${count(masks.length, "mask")}. Fix what is wrong, then press Done.`);
}
