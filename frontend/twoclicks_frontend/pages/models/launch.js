/** The dialog that starts a training. */

import { api } from "../../lib/api.js";
import { ask, field, openDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { capitalised, count } from "../../lib/format.js";
import { button, select } from "../../lib/widgets.js";
import { startLabelling } from "../images/actions.js";

/** @import { Choice, Project, Recipes, Summary } from "../../lib/types.js" */

/**
 * @param {Project} project
 * @param {() => unknown} [started]
 */
export async function askToTrain(
  project,
  started = () => location.assign(`#/projects/${project.id}/models`),
) {
  const base = `/api/projects/${project.id}`;
  /** @type {[Summary, Recipes]} */
  const [summary, recipes] = await Promise.all([api("GET", `${base}/summary`), api("GET", "/api/recipes")]);
  if (summary.labelled === 0) return nothingToLearn(project, summary);

  const task = choiceField("task", recipes.tasks);
  const methodSlot = h("div");
  const showMethods = () => {
    const chosen = task.querySelector("select")?.value ?? "";
    methodSlot.replaceChildren(
      choiceField(
        "method",
        recipes.methods.filter(({ tasks }) => tasks.includes(chosen)),
      ),
    );
  };
  task.addEventListener("change", showMethods);
  showMethods();

  const content = [
    h(
      "p",
      { class: "muted" },
      `It learns from the ${count(summary.labelled, "labelled image")}. You can go on labelling meanwhile.`,
    ),
    summary.boxes_not_done > 0 && offerToMarkDone(summary.boxes_not_done),
    task,
    choiceField("preset", recipes.presets),
    h("details", {}, h("summary", {}, "Advanced"), methodSlot),
  ];
  await ask("Train a model", content, {
    action: "Start training",
    async submit({ markDone, ...recipe }) {
      if (markDone) await api("POST", `${base}/mark-done`);
      await api("POST", `${base}/trainings`, recipe);
      await started();
    },
  });
}

/** @param {number} images */
function offerToMarkDone(images) {
  const [has, them] = images === 1 ? ["has boxes but is", "it"] : ["have boxes but are", "them"];
  return h(
    "div",
    { class: "offer" },
    h("strong", {}, `${count(images, "image")} ${has} not done`),
    h(
      "p",
      { class: "muted small" },
      "Only on a done image does the model learn that what lies outside the boxes is background.",
    ),
    h(
      "label",
      { class: "row" },
      h("input", { type: "checkbox", name: "markDone" }),
      `Every object has its box: mark ${them} done`,
    ),
  );
}

/**
 * @param {string} name
 * @param {Choice[]} choices
 */
function choiceField(name, choices) {
  const hint = h("span", {}, choices[0].description);
  const menu = select(
    choices.map((choice) => [choice.name, choice.name]),
    { name },
  );
  menu.addEventListener("change", () => hint.replaceChildren(choices[menu.selectedIndex].description));
  return field(capitalised(name), menu, hint);
}

/**
 * @param {Project} project
 * @param {Summary} summary
 */
function nothingToLearn(project, { images }) {
  const goOn = () => {
    dialog.close();
    return images > 0 ? startLabelling(project, "useful") : location.assign(`#/projects/${project.id}`);
  };
  const dialog = openDialog("Label a few images first", [
    h(
      "p",
      { class: "muted" },
      "A model learns from your labels, and this project has none yet. Box the objects in a few images, then train.",
    ),
    h(
      "div",
      { class: "actions" },
      button(images > 0 ? "Start labelling" : "Add images", goOn, { kind: "primary" }),
    ),
  ]);
}
