/** The list of what is on the image. Only the rows in sight exist, so thousands cost nothing. */

import { h } from "../../lib/dom.js";
import { count, number, percent } from "../../lib/format.js";
import { editorIcon } from "../icons.js";
import { boundsOf, drawingsOf, flagNames, isBox, isMask, isRegion, isSuggestion } from "../labels.js";
import { LINE_COLORS } from "../line-painter.js";
import { acceptSuggestions, pick, remove, toggleCrowd } from "../objects.js";
import { appearance } from "../renderer.js";
import { withoutErased } from "../scribbles.js";
import { commandButton, live, liveText, rowButton, section } from "./controls.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { EditorIcon } from "../icons.js" */
/** @import { Drawing, Shape } from "../labels.js" */
/** @import { Workspace } from "../workspace.js" */

/**
 * @typedef {object} Entry
 * @property {EditorIcon} icon
 * @property {{name: string, color: string}} look
 * @property {string} detail
 * @property {() => unknown} remove
 * @property {Shape} [shape]
 * @property {Drawing} [drawing]
 */

const ROW_HEIGHT = matchMedia("(pointer: coarse)").matches ? 38 : 30;
const ROWS_AT_ONCE = 60;
const ROWS_A_STEP = 10;

/**
 * @param {Workspace} workspace
 * @param {Shape} shape
 * @returns {Entry}
 */
function shapeEntry(workspace, shape) {
  const [x0, y0, x1, y1] = boundsOf(shape);
  const size = `${Math.round(x1 - x0)} × ${Math.round(y1 - y0)}`;
  const flags = isBox(shape) || isMask(shape) ? flagNames(shape).join(", ") : "";
  return {
    shape,
    icon: isSuggestion(shape) ? "sparkle" : isMask(shape) ? "mask" : isRegion(shape) ? "area" : "box",
    look: appearance(workspace, shape),
    detail: flags || (isSuggestion(shape) ? percent(shape.score) : isMask(shape) ? "mask" : size),
    remove: () => remove(workspace, shape),
  };
}

/**
 * @param {Workspace} workspace
 * @returns {Entry[]}
 */
function markEntries({ sheet, classes }) {
  const { labels } = sheet;
  const strokes = Map.groupBy(
    labels.scribbles.filter(({ erase }) => !erase),
    ({ class_id }) => classes.get(class_id).id,
  );
  return [
    ...[...strokes].map(([classId, own]) => ({
      icon: /** @type {const} */ ("scribble"),
      look: classes.get(classId),
      detail: count(own.length, "stroke"),
      remove() {
        const others = labels.scribbles.filter((stroke) => !own.includes(stroke));
        sheet.edit({ ...sheet.labels, scribbles: withoutErased(others, sheet.image) });
      },
    })),
    ...labels.tags.map((classId) => ({
      icon: /** @type {const} */ ("tag"),
      look: classes.get(classId),
      detail: "tag",
      remove: () => sheet.edit({ ...sheet.labels, tags: labels.tags.filter((id) => id !== classId) }),
    })),
    ...drawingsOf(labels).map((drawing, index) => ({
      drawing,
      icon: /** @type {const} */ ("lines"),
      look: { name: `Person ${index + 1}`, color: LINE_COLORS.drawn },
      detail: "boundaries",
      remove: () => sheet.edit({ ...sheet.labels, boundaries: drawingsOf(labels).toSpliced(index, 1) }),
    })),
  ];
}

/**
 * @param {Workspace} workspace
 * @param {Entry} entry
 * @param {number} index
 */
function row(workspace, { icon, look, detail, shape, drawing, remove }, index) {
  const selected = shape !== undefined && shape === workspace.sheet.selection;
  const suggestion = shape && isSuggestion(shape) && shape;
  const object = shape && (isBox(shape) || isMask(shape)) && shape;
  const symbol = editorIcon(icon);
  symbol.style.color = look.color;
  /** @type {Child} */
  const text = [
    symbol,
    h("span", { class: "truncate" }, look.name),
    h("span", { class: "muted small" }, detail),
  ];
  const choose = () => {
    if (!workspace.tool.editsSelection) workspace.useTool("select");
    pick(workspace, shape ?? null);
  };
  /** @param {boolean} inside */
  const hover = (inside) => () => {
    workspace.hovered = (inside && shape) || null;
    workspace.hoveredDrawing = (inside && drawing) || null;
    workspace.changed();
  };
  return h(
    "li",
    {
      class: "editor-row",
      "data-current": selected,
      "data-suggestion": Boolean(suggestion),
      onpointerenter: hover(true),
      onpointerleave: hover(false),
    },
    shape
      ? h(
          "button",
          { class: "editor-pick", "data-id": `pick-${index}`, "aria-pressed": selected, onclick: choose },
          text,
        )
      : h("span", { class: "editor-pick" }, text),
    suggestion &&
      rowButton("check", `Accept ${look.name}`, {
        "data-id": `accept-${index}`,
        onclick: () => acceptSuggestions(workspace, [suggestion]),
      }),
    object &&
      rowButton("people", `Mark ${look.name} as a crowd`, {
        "data-id": `crowd-${index}`,
        "data-tip": "Crowd: many objects that are not told apart",
        "aria-pressed": Boolean(object.crowd),
        onclick: () => toggleCrowd(workspace, object),
      }),
    rowButton(suggestion ? "close" : "trash", `${suggestion ? "Dismiss" : "Delete"} ${look.name}`, {
      "data-id": `remove-${index}`,
      onclick: remove,
    }),
  );
}

/** @param {Workspace} workspace */
export function objectPanel(workspace) {
  /** @type {Entry[]} */
  let entries = [];
  let first = 0;
  const list = h("ul");
  const scroller = h("div", { class: "editor-list" }, list);
  scroller.addEventListener("scroll", () => {
    first = Math.max(Math.floor(scroller.scrollTop / ROW_HEIGHT / ROWS_A_STEP) - 1, 0) * ROWS_A_STEP;
    workspace.changed();
  });
  workspace.watch(
    () => [
      workspace.sheet,
      workspace.sheet.labels,
      workspace.classes,
      workspace.suggestions.length && workspace.suggestions,
    ],
    () =>
      (entries = [
        ...workspace.shapes.map((shape) => shapeEntry(workspace, shape)),
        ...markEntries(workspace),
      ]),
  );
  live(
    workspace,
    list,
    () => [entries, first, workspace.sheet.selection],
    () => {
      const from = Math.min(first, Math.max(entries.length - ROWS_AT_ONCE, 0));
      list.style.paddingTop = `${from * ROW_HEIGHT}px`;
      list.style.minHeight = `${entries.length * ROW_HEIGHT}px`;
      if (!entries.length)
        return h(
          "li",
          { class: "editor-empty" },
          "Nothing yet. Draw a box around an object, and its mask appears.",
        );
      return entries.slice(from, from + ROWS_AT_ONCE).map((entry, i) => row(workspace, entry, from + i));
    },
  );
  workspace.watch(
    () => [workspace.sheet.selection],
    () => {
      const top = entries.findIndex(({ shape }) => shape === workspace.sheet.selection) * ROW_HEIGHT;
      if (top >= 0)
        scroller.scrollTop = Math.max(
          Math.min(scroller.scrollTop, top),
          top + ROW_HEIGHT - scroller.clientHeight,
        );
    },
  );
  const total = liveText(workspace, h("span", { class: "muted small grow" }), () =>
    entries.length > workspace.suggestions.length
      ? number(entries.length - workspace.suggestions.length)
      : "",
  );
  const all = liveText(workspace, h("span"), () => `Accept ${workspace.shownSuggestions.length} suggested`);
  return section(
    "Objects",
    [total, commandButton(workspace, "acceptAll", { text: all, style: "small", when: () => true })],
    scroller,
  );
}
