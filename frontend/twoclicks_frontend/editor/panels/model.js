/** What the model shows on the image, and which model that is. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { percent } from "../../lib/format.js";
import { findsBoundaries } from "../../lib/tasks.js";
import { sourceNamed } from "../overlay.js";
import { updateAddress } from "../workflow.js";
import { commandButton, live, liveText, menu, section, shownWhen } from "./controls.js";

/** @import { PseudoLabels } from "../../lib/types.js" */
/** @import { Source } from "../overlay.js" */
/** @import { Workspace } from "../workspace.js" */

/** @param {Workspace} workspace */
function explain({ sheet: { overlay }, showsSource, source }) {
  if (!showsSource) return source ? "Hidden." : "Hidden. It goes on learning from your labels.";
  if (overlay.note) return overlay.note;
  if (source === "pseudo") return explainPseudoLabel(overlay);
  if (overlay.state === "unready") return "It starts learning from your first few labels.";
  if (overlay.state === "updating") return source ? "Predicting…" : "Updating…";
  if (source)
    return overlay.masks.length ? "Stripes are this model's predictions." : "This model finds nothing here.";
  return "Stripes are what it believes now. Correct it where it is wrong.";
}

/** @param {Workspace} workspace */
function explainSuggestions({ sheet: { overlay }, models, source, settings }) {
  const { detector, proposed } = overlay;
  if (!detector || source || !settings.suggestions) return "";
  const model = models.find(({ id }) => id === detector.id);
  const name = model ? `Model ${model.number}` : "A new model";
  if (detector.looking) return ` ${name} is looking for objects…`;
  return proposed.some(({ detected }) => detected) ? ` ${name} suggests the boxes.` : "";
}

/** @param {import("../overlay.js").Overlay} overlay */
function explainPseudoLabel({ pseudo, masks, taken }) {
  if (!pseudo) return "Loading…";
  if (taken) return "It is in your masks now. Check the yellow parts first.";
  const what = masks.length
    ? "Stripes are the pseudo-label, and yellow is unsure."
    : "It finds nothing here.";
  const age = pseudo.stale ? " The labels have changed since." : "";
  return `${what} Easiness ${percent(pseudo.easiness)}.${age}`;
}

/**
 * What the project has besides the live model.
 * @param {Workspace} workspace
 * @returns {Promise<[Source, string][]>}
 */
async function listSources({ project, models, source }) {
  /** @type {PseudoLabels} */
  const pseudoLabels = await api("GET", `/api/projects/${project.id}/pseudo-labels`);
  /** @type {[Source, string][]} */
  const trained = models
    .filter((model) => !findsBoundaries(model))
    .map(({ id, number }) => [id, `Model ${number}`]);
  return pseudoLabels.images || source === "pseudo" ? [["pseudo", "Pseudo-label"], ...trained] : trained;
}

/** @param {Workspace} workspace */
export function modelPanel(workspace) {
  /** @type {[Source, string][]} */
  let sources = [];
  listSources(workspace).then((list) => {
    sources = list;
    workspace.changed();
  });
  const choice = menu(workspace, "Which model", (name) => {
    workspace.source = sourceNamed(name);
    workspace.configure({ prediction: true });
    updateAddress(workspace);
  });
  const options = () => [
    h("option", { value: "" }, "Live"),
    sources.map(([value, name]) => h("option", { value, selected: value === workspace.source }, name)),
  ];
  const pointedAt = () => {
    const { cursor, view, sheet, classes, settings } = workspace;
    const classId = cursor && settings.prediction && sheet.overlay.classAt(view.toImage(cursor));
    return classId ? `sees ${classes.get(classId).name} here` : "";
  };
  const style = "small grow";
  const isLive = () => !workspace.source;
  const isPseudo = () => workspace.source === "pseudo";
  const note = liveText(
    workspace,
    h("p", { class: "editor-note muted small" }),
    () => explain(workspace) + explainSuggestions(workspace),
  );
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
        () => sources.length,
        live(workspace, choice, () => [sources], options),
      ),
    ],
    h(
      "div",
      { class: "editor-toggles" },
      commandButton(workspace, "prediction", { text: "Prediction", style }),
      commandButton(workspace, "unsure", { text: "Unsure", style, when: () => isLive() || isPseudo() }),
      commandButton(workspace, "suggestions", { text: "Suggestions", style, when: isLive }),
      commandButton(workspace, "correct", { text: "Correct", style: `${style} primary`, when: isPseudo }),
    ),
    note,
  );
}
