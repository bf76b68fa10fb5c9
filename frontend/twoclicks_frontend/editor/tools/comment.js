/** Pins a comment to a spot. A reviewer can return the image with it. */

import { api } from "../../lib/api.js";
import { ask, field } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { inside } from "../geometry.js";
import { review } from "../workflow.js";

/** @import { Workspace } from "../workspace.js" */

/**
 * @param {Workspace} workspace
 * @param {import("../geometry.js").Point} spot
 */
async function pinComment(workspace, spot) {
  const { sheet } = workspace;
  const text = h("input", { name: "text", required: true, maxlength: 2000, autocomplete: "off" });
  const returning = h("input", {
    type: "checkbox",
    checked: workspace.canReview && sheet.image.state === "done",
  });
  const offer =
    workspace.canReview &&
    sheet.labels.done &&
    h("label", { class: "row" }, returning, "Return the image to whoever labelled it");
  const pinned = await ask("Comment on this spot", [field("What needs to change?", text), offer], {
    action: "Pin comment",
    submit: () => api("POST", `/api/images/${sheet.image.id}/comments`, { ...spot, text: text.value }),
  });
  if (!pinned) return;
  await sheet.loadComments();
  if (returning.checked && workspace.sheet === sheet) await review(workspace, "return");
}

/**
 * @param {Workspace} workspace
 * @returns {import("./index.js").Tool}
 */
export const commentTool = (workspace) => ({
  hint: () => "Click the spot that the comment is about.",
  up: (press) => pinComment(workspace, inside(press, workspace.sheet.image)),
  draw: (pen, cursor) => cursor && pen.dot(cursor, 10),
});
