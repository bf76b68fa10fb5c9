/** The bars around the stage. */

import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { STATES } from "../../lib/project.js";
import { badge, swatch } from "../../lib/widgets.js";
import { BRUSH_SIZES } from "../commands.js";
import { editorIcon } from "../icons.js";
import { countOf, isBox, isMask, isSuggestion } from "../labels.js";
import { gridAddress } from "../workflow.js";
import { MASKED_BOXES } from "../workspace.js";
import { commandButton, live, liveText, shownWhen, slider } from "./controls.js";
import { displayMenu } from "./display.js";

/** @import { Workspace } from "../workspace.js" */

/** @type {Record<import("../saver.js").Saver["state"], [string, import("../icons.js").EditorIcon]>} */
const SAVE_STATES = {
  saved: ["Saved", "check"],
  saving: ["Saving…", "upload"],
  offline: ["Not sent yet", "alert"],
  refused: ["Not saved", "alert"],
  conflict: ["Not saved", "alert"],
};

/** @param {Workspace} workspace */
export function topBar(workspace) {
  const { route } = workspace;
  const state = () => {
    const { image, labels } = workspace.sheet;
    const { label, tone } = STATES[image.state];
    return badge(image.state === "done" && !countOf(labels) ? "Nothing here" : label, tone);
  };
  const saving = () => {
    const { state } = workspace.sheet.saver;
    const [text, icon] = SAVE_STATES[state];
    return h("span", { class: `row ${state}` }, editorIcon(icon), text);
  };
  const place = () => {
    if (route.queue) return route.queue === "useful" ? "Most useful first" : "Queue by name";
    return route.place ? `${number(route.place.position)} of ${number(route.place.total)}` : "";
  };
  const back = {
    class: "button ghost square",
    href: gridAddress(workspace),
    "aria-label": "Back to the project",
    "data-tip": "Back to the project",
  };
  return h(
    "header",
    { class: "editor-top" },
    h(
      "div",
      { class: "row" },
      h("a", back, editorIcon("back")),
      h("span", { class: "editor-project muted truncate" }, workspace.project.name),
      liveText(workspace, h("h1", { class: "truncate" }), () => workspace.sheet.image.name),
      live(workspace, h("span", { class: "editor-state row" }), () => [workspace.sheet.image], state),
    ),
    h(
      "div",
      { class: "row" },
      commandButton(workspace, "previous"),
      liveText(workspace, h("span", { class: "editor-place muted" }), place),
      commandButton(workspace, "next"),
    ),
    h(
      "div",
      { class: "row" },
      live(
        workspace,
        h("span", { class: "editor-saving", role: "status" }),
        () => [workspace.sheet.saver.state],
        saving,
      ),
      /** @type {const} */ (["undo", "redo", "history", "help"]).map((name) =>
        commandButton(workspace, name),
      ),
    ),
  );
}

/** @param {Workspace} workspace */
export function toolRail(workspace) {
  const groups = /** @type {const} */ ([
    ["select"],
    ["box", "click", "polygon", "maskBrush"],
    ["scribble", "eraser", "tag"],
    ["area", "comment"],
  ]);
  return h(
    "nav",
    { class: "editor-rail", "aria-label": "Tools" },
    groups.map((names) =>
      h(
        "div",
        {},
        names.map((name) => commandButton(workspace, name)),
      ),
    ),
  );
}

/** @param {Workspace} workspace What the tool draws with, and what can be done to the selection. */
export function toolOptions(workspace) {
  const drawsWith = () => workspace.classes.get(workspace.background ? null : workspace.classId);
  const selection = () => workspace.sheet.selection;
  const size = slider(workspace, "Size", {
    ...BRUSH_SIZES,
    get: () => workspace.settings.brushSize,
    set: (brushSize) => workspace.configure({ brushSize }),
  });
  Object.assign(size.dataset, { tip: "Smaller or larger brush", key: "[ ]" });
  /** @type {(name: Parameters<typeof commandButton>[1], text: string, when: () => unknown) => HTMLElement} */
  const button = (name, text, when) => commandButton(workspace, name, { text, style: "small", when });
  return h(
    "div",
    { class: "editor-options" },
    live(
      workspace,
      h("span", { class: "editor-current row" }),
      () => [drawsWith().name, drawsWith().color, workspace.classId, workspace.classes],
      () =>
        workspace.classId === null && !workspace.background
          ? workspace.classes.active.length
            ? "Choose a class"
            : "No classes yet"
          : [swatch(drawsWith().color), h("span", { class: "truncate" }, drawsWith().name)],
    ),
    shownWhen(workspace, () => workspace.tool.strokes, size),
    button("background", "Background", () => workspace.toolName === "scribble"),
    button("join", "Add", () => true),
    button("cut", "Cut", () => true),
    h("span", { class: "grow" }),
    button("finish", "Accept mask", () => isBox(selection()) && !workspace.tool.busy?.()),
    button("finish", "Accept suggestion", () => isSuggestion(selection()) && !workspace.tool.busy?.()),
    button("finish", "Finish object", () =>
      workspace.tool.busy?.() ? workspace.tool.finish : isMask(selection()) && workspace.tool.cuts,
    ),
    button(
      "cancel",
      "Cancel",
      () => workspace.tool.busy?.() && !workspace.tool.strokes && workspace.toolName !== "select",
    ),
    commandButton(workspace, "duplicate", { style: "ghost small square", when: selection }),
    commandButton(workspace, "remove", { style: "ghost small square", when: selection }),
  );
}

/** @param {Workspace} workspace */
export function statusBar(workspace) {
  const busy = () => workspace.sheet.boxMasks.busy || workspace.sheet.pendingClicks.size > 0;
  const masks = () => {
    const { boxMasks, image } = workspace.sheet;
    if (workspace.tooCrowded) return `Zoom in to ${MASKED_BOXES} boxes or fewer for their masks`;
    return !busy() || boxMasks.problem ? "" : image.prepared ? "Making masks…" : "Preparing this image…";
  };
  const small = { style: "ghost small square" };
  const zoom = liveText(workspace, h("span"), () => `${Math.round(workspace.view.scale * 100)}%`);
  return h(
    "div",
    { class: "editor-status" },
    liveText(workspace, h("p", { class: "editor-hint grow" }), () => workspace.tool.hint()),
    shownWhen(workspace, masks, liveText(workspace, h("p", { class: "editor-working" }), masks)),
    commandButton(workspace, "hideLabels", small),
    displayMenu(workspace),
    commandButton(workspace, "zoomOut", small),
    commandButton(workspace, "actualSize", { text: zoom, style: "ghost small editor-zoom" }),
    commandButton(workspace, "zoomIn", small),
    commandButton(workspace, "fit", small),
  );
}
