/** Every saved version of the open image. Restoring one is an edit like any other, so it can be undone. */

import { api } from "../../lib/api.js";
import { openDialog } from "../../lib/dialog.js";
import { fill, h } from "../../lib/dom.js";
import { count, dotted } from "../../lib/format.js";
import { badge } from "../../lib/widgets.js";
import { describe } from "../labels.js";
import { thumbnail } from "./thumbnail.js";

/** @import { SavedLabels } from "../labels.js" */
/** @typedef {{id: number, revision: number, user_name: string | null, created_at: string, conflict: boolean, label_count: number, done: boolean}} Entry */

const PAGE_SIZE = 200;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * @param {Entry} entry
 * @param {boolean} isCurrent
 */
const summary = ({ user_name, created_at, conflict, label_count, done }, isCurrent) => [
  h(
    "span",
    { class: "grow" },
    h("strong", {}, `${count(label_count, "label")}${done ? ", done" : ""}`),
    h("span", { class: "muted small" }, dotted(user_name, TIME.format(new Date(created_at)))),
  ),
  conflict && badge("Conflict", "warning"),
  isCurrent && badge("Current", "accent"),
];

/** @param {import("../workspace.js").Workspace} workspace */
export async function showHistory(workspace) {
  const { sheet } = workspace;
  const path = `/api/images/${sheet.image.id}/history`;
  await sheet.saver.flush();
  /** @type {(offset: number) => Promise<Entry[]>} */
  const page = (offset) => api("GET", `${path}?offset=${offset}&limit=${PAGE_SIZE}`);
  const entries = await page(0);
  if (workspace.sheet !== sheet || document.querySelector("dialog[open]")) return;
  const current = entries.find((entry) => !entry.conflict);
  const detail = h("div", { class: "stack" });
  let shown = 0;

  /** @param {Entry} entry */
  async function show(entry) {
    shown = entry.id;
    /** @type {SavedLabels} */
    const { revision: _, ...labels } = await api("GET", `${path}/${entry.id}`);
    if (shown !== entry.id) return;
    const restore = () => {
      sheet.edit(labels, { select: null, verbatim: true });
      dialog.close();
    };
    const button = h(
      "button",
      { class: "button primary", disabled: entry === current, onclick: restore },
      "Restore this version",
    );
    fill(
      detail,
      thumbnail(workspace, labels),
      h("div", { class: "row" }, h("p", { class: "grow muted" }, describe(labels)), button),
    );
  }

  /** @param {Entry} entry */
  const row = (entry) =>
    h(
      "label",
      { class: "editor-version" },
      h("input", {
        type: "radio",
        name: "version",
        class: "visually-hidden",
        checked: entry === entries[0],
        onchange: () => show(entry),
      }),
      summary(entry, entry === current),
    );

  async function showOlder() {
    const more = await page(entries.length);
    // Saves made meanwhile push listed entries onto the next page.
    const unlisted = more.filter(({ id }) => id < entries[entries.length - 1].id);
    entries.push(...unlisted);
    older.before(...unlisted.map(row));
    older.hidden = more.length < PAGE_SIZE;
  }

  const older = h(
    "button",
    { class: "button ghost small", hidden: entries.length < PAGE_SIZE, onclick: showOlder },
    "Show older versions",
  );
  const dialog = openDialog(
    "History",
    entries.length
      ? h(
          "div",
          { class: "editor-history" },
          h("div", { role: "radiogroup", "aria-label": "Versions" }, entries.map(row), older),
          detail,
        )
      : h(
          "p",
          { class: "muted" },
          "Nothing has been saved on this image yet. Each edit will be listed here.",
        ),
    { wide: entries.length > 0 },
  );
  dialog.classList.add("editor-dialog");
  if (entries.length) await show(entries[0]);
}
