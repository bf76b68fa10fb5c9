/** What the model shows on the image, and which model that is. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { updateAddress } from "../workflow.js";
import { commandButton, live, liveText, section, shownWhen } from "./controls.js";

/** @import { Model } from "../../lib/types.js" */
/** @import { Workspace } from "../workspace.js" */

/** @param {Workspace} workspace */
function explain({ sheet: { overlay }, settings, modelId }) {
  if (!settings.prediction && !settings.unsure && !settings.suggestions)
    return "Hidden. It goes on learning from your labels.";
  if (overlay.note) return overlay.note;
  if (overlay.state === "unready") return "It starts learning from your first few labels.";
  if (overlay.state === "updating") return modelId ? "Predicting…" : "Updating…";
  if (modelId)
    return overlay.masks.length ? "Stripes are this model's predictions." : "This model finds nothing here.";
  return "Stripes are what it believes now. Correct it where it is wrong.";
}

/** @param {Workspace} workspace */
export function modelPanel(workspace) {
  /** @type {Model[]} */
  let models = [];
  api("GET", `/api/projects/${workspace.project.id}/models`).then((list) => {
    models = list;
    workspace.changed();
  });
  const choice = h("select", { "aria-label": "Which model" });
  choice.addEventListener("change", () => {
    workspace.modelId = Number(choice.value) || null;
    workspace.configure({ prediction: true });
    updateAddress(workspace);
  });
  const options = () => [
    h("option", { value: "" }, "Live"),
    models.map(({ id, number }) =>
      h("option", { value: id, selected: id === workspace.modelId }, `Model ${number}`),
    ),
  ];
  const pointedAt = () => {
    const { cursor, view, sheet, classes, settings } = workspace;
    const classId = cursor && settings.prediction && sheet.overlay.classAt(view.toImage(cursor));
    return classId ? `sees ${classes.get(classId).name} here` : "";
  };
  const style = "small grow";
  const isLive = () => !workspace.modelId;
  const note = liveText(workspace, h("p", { class: "editor-note muted small" }), () => explain(workspace));
  workspace.watch(
    () => [workspace.sheet.overlay.state],
    () => (note.dataset.state = workspace.sheet.overlay.state),
  );
  return section(
    "Model",
    [
      liveText(workspace, h("span", { class: "muted small truncate" }), pointedAt),
      shownWhen(
        workspace,
        () => models.length,
        live(workspace, choice, () => [models], options),
      ),
    ],
    h(
      "div",
      { class: "editor-toggles" },
      commandButton(workspace, "prediction", { text: "Prediction", style }),
      commandButton(workspace, "unsure", { text: "Unsure", style, when: isLive }),
      commandButton(workspace, "suggestions", { text: "Suggestions", style, when: isLive }),
    ),
    note,
  );
}
