/** Walks a newcomer through the loop, ticking off each step as the project gets there. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { activeClasses, finishedCount } from "../../lib/project.js";
import { outputName } from "../../lib/tasks.js";
import { button, iconButton } from "../../lib/widgets.js";

/** @import { Model, Project, Summary, User } from "../../lib/types.js" */

const FIRST_IMAGES = 3;

/**
 * @param {Project} project
 * @param {User} user
 * @param {Summary} summary
 * @param {Model | undefined} model
 * @param {Record<"label" | "train" | "predict", () => unknown>} actions
 */
export async function guide(project, user, summary, model, actions) {
  const key = `twoclicks.guide-closed.${project.id}`;
  if (localStorage.getItem(key)) return null;
  const close = () => {
    localStorage.setItem(key, "yes");
    element.remove();
  };
  const missing = Math.min(FIRST_IMAGES, summary.images) - finishedCount(summary.states);
  // The sample project comes partly labelled, and a newcomer should still draw a box.
  const own = await api("GET", `/api/projects/${project.id}/images?person_id=${user.id}&limit=1`);
  const task =
    missing > 0
      ? `${count(missing, "image")} to go.`
      : own.total === 0 && finishedCount(summary.states) < summary.images
        ? "Some are done for you: try one."
        : "";
  const output = model ? outputName(model) : "masks";
  const boxing = {
    title: "Box the objects",
    text: `Two clicks make a box. Box every object, then press Done. ${model ? "" : task}`,
    done: !task || model !== undefined,
    action: button("Open an image", actions.label, { kind: "small" }),
  };
  const noClasses = {
    title: "Add images",
    text: "With no classes, a model learns every visible boundary. To find objects, add classes.",
    done: true,
    action: null,
  };
  const steps = [
    activeClasses(project).length > 0 ? boxing : noClasses,
    {
      title: "Train a model",
      text: "A few images are enough for a first one. It gets better with every image that you add.",
      done: model !== undefined,
      action: button("Train now", actions.train, { kind: "small" }),
    },
    {
      title: "See what it learned",
      text: `Lay its ${output} over these images. On the Models page, try it on a photo of your own.`,
      done: false,
      action: button(`Show its ${output}`, () => [close(), actions.predict()], { kind: "small" }),
    },
  ];
  const current = steps.find(({ done }) => !done);
  const items = steps.map((step, index) =>
    h(
      "li",
      { class: step.done && "done", "aria-current": step === current ? "step" : null },
      h("span", { class: "step-mark" }, step.done ? icon("check") : index + 1),
      h(
        "div",
        {},
        h("h2", {}, step.title),
        h("p", { class: "muted small" }, step.text),
        step === current && step.action,
      ),
    ),
  );
  /** @type {HTMLElement} */
  const element = h(
    "section",
    { class: "guide", "aria-label": "First steps" },
    h("ol", {}, items),
    iconButton("close", "Close the guide", close),
  );
  return element;
}
