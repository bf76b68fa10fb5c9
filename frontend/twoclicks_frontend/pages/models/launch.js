/** The dialogs that start a training, or the making of pseudo-labels. */

import { api } from "../../lib/api.js";
import { ask, field, openDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { button, select } from "../../lib/widgets.js";
import { startLabelling } from "../images/actions.js";
import { readiness } from "./readiness.js";
import { advancedFields, presetField } from "./recipe.js";

/** @import { Project, Recipes, Summary } from "../../lib/types.js" */

/**
 * @param {Project} project
 * @param {() => unknown} [started]
 */
export const askToTrain = (project, started = () => location.assign(`#/projects/${project.id}/models`)) =>
  launch(project, started, {
    title: "Train a model",
    action: "Start training",
    route: "trainings",
    intro: (images) => `It learns from the ${images}. You can go on labelling meanwhile.`,
    hasTask: true,
  });

/**
 * @param {Project} project
 * @param {() => unknown} started
 * @param {boolean} again Whether the project has pseudo-labels already.
 */
export const askToGenerate = (project, started, again) =>
  launch(project, started, {
    title: "Generate pseudo-labels",
    action: "Start generating",
    route: "pseudo-labels",
    intro: (images) =>
      `It makes masks for the ${images}${again ? ", in place of the earlier ones" : ""}. Your labels do not change.`,
    hasTask: false,
  });

/**
 * @param {Project} project
 * @param {() => unknown} started
 * @param {{title: string, action: string, route: string, intro: (images: string) => string, hasTask: boolean}} job
 */
async function launch(project, started, { title, action, route, intro, hasTask }) {
  const base = `/api/projects/${project.id}`;
  /** @type {[Summary, Recipes]} */
  const [summary, recipes] = await Promise.all([api("GET", `${base}/summary`), api("GET", "/api/recipes")]);
  if (summary.labelled === 0) return nothingToLearn(project, summary);

  const findings = readiness(project, summary);
  const advanced = advancedFields(recipes, findings.check);
  advanced.showTask(recipes.tasks[0].name);
  const tasks = select(
    recipes.tasks.map(({ name, description }) => [name, `${name}: ${description}`]),
    { name: "task", change: advanced.showTask },
  );
  const content = [
    h("p", { class: "muted" }, intro(count(summary.labelled, "labelled image"))),
    hasTask && field("Task", tasks),
    presetField(recipes),
    advanced.element,
    findings.element,
  ];
  await ask(title, content, {
    action,
    async submit(recipe) {
      await api("POST", `${base}/${route}`, { ...recipe, dense_crf: "dense_crf" in recipe });
      await started();
    },
  });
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
      "Everything is learnt from your labels, and this project has none yet. Box, scribble on or tag a few images.",
    ),
    h(
      "div",
      { class: "actions" },
      button(images > 0 ? "Start labelling" : "Add images", goOn, { kind: "primary" }),
    ),
  ]);
}
