/** What the person should know about this image: trouble with saving, who else has it, doubts and comments. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { editorIcon } from "../icons.js";
import { live, rowButton } from "./controls.js";

/** @import { Workspace } from "../workspace.js" */

/** @param {import("../saver.js").Saver} saver */
function saveTrouble({ state, problem, stored }) {
  if (state !== "offline" && state !== "refused") return "";
  if (!stored) return `${problem} This browser has no room for a draft, so keep this tab open.`;
  return `${problem} Your changes are kept in this browser${state === "offline" ? ", and sending is tried again." : "."}`;
}

/**
 * @param {Workspace} workspace
 * @returns {[tone: string, icon: import("../icons.js").EditorIcon, text: string][]}
 */
function messages({ sheet: { image, saver, boxMasks }, user }) {
  const holder = image.leased_by?.id === user.id ? null : image.leased_by;
  const trouble = saveTrouble(saver);
  return [
    ["warning", "alert", trouble],
    [
      "warning",
      "people",
      holder ? `${holder.name} has this image open. If you both save, both versions are kept.` : "",
    ],
    ["", "info", trouble ? "" : boxMasks.problem],
    [
      "warning",
      "trash",
      image.deleted_at ? "This image is deleted, and is not trained on. Restore it from the grid." : "",
    ],
    ["", "sparkle", image.doubt_note ?? ""],
    [
      "warning",
      "comment",
      image.state === "returned" ? "A reviewer returned this image. Fix it, then press Done." : "",
    ],
  ];
}

/**
 * @param {Workspace} workspace
 * @param {import("../sheet.js").Comment} comment
 * @param {number} index
 */
function commentRow({ sheet, view }, { id, x, y, text, user_name, resolved }, index) {
  const toggle = async () => {
    await api("PATCH", `/api/comments/${id}`, { resolved: !resolved });
    await sheet.loadComments();
  };
  const reveal = () => view.reveal([x, y, x, y]);
  return h(
    "div",
    { class: "editor-comment", "data-resolved": resolved },
    h(
      "button",
      { class: "editor-pin", "aria-label": `Show where comment ${index + 1} is`, onclick: reveal },
      index + 1,
    ),
    h("p", { class: "grow" }, h("strong", {}, user_name), " ", text),
    rowButton("check", "Resolved", { "data-id": `comment-${id}`, "aria-pressed": resolved, onclick: toggle }),
  );
}

/** @param {Workspace} workspace */
export function notices(workspace) {
  const notes = () =>
    messages(workspace).map(
      ([tone, icon, text]) =>
        text !== "" && h("p", { class: `editor-notice ${tone}` }, editorIcon(icon), h("span", {}, text)),
    );
  const comments = () =>
    workspace.sheet.comments.map((comment, index) => commentRow(workspace, comment, index));
  return h(
    "div",
    { class: "editor-notices" },
    live(workspace, h("div", { role: "status" }), () => messages(workspace).map(([, , text]) => text), notes),
    live(workspace, h("div"), () => [workspace.sheet.comments], comments),
  );
}
