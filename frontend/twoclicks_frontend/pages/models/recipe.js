/** The fields that choose a recipe: a preset, a detector and, under Advanced, a method and the DenseCRF. */

import { fill, h } from "../../lib/dom.js";
import { choiceGroup, radio } from "../../lib/widgets.js";

/** @import { Choice, Method, Recipes, Task } from "../../lib/types.js" */

/** The groups of methods, in order. A method is in the first whose kinds of label it all reads. */
const GROUPS = [
  { title: "From every kind of label", kinds: ["boxes", "scribbles", "tags", "masks"] },
  { title: "From boundaries, if there are any", kinds: ["boundaries", "masks"] },
  { title: "From boxes and true masks", kinds: ["boxes", "masks"] },
  { title: "From boxes", kinds: ["boxes"] },
  { title: "From scribbles", kinds: ["scribbles"] },
  { title: "From tags", kinds: ["tags"] },
  { title: "From true masks", kinds: ["masks"] },
  { title: "From people's boundaries", kinds: ["boundaries"] },
  { title: "From no labels", kinds: [] },
];

/**
 * @param {string} title
 * @param {string} field The name in the form.
 * @param {Choice[]} choices
 * @param {Choice} chosen
 */
function radios(title, field, choices, chosen) {
  const labels = choices.map((choice) =>
    radio(choice.name, choice.description, { name: field, value: choice.name, checked: choice === chosen }),
  );
  return choiceGroup(title, labels);
}

/**
 * Cards for those choices that a task offers. What was chosen stays chosen if it is among them.
 * @param {HTMLElement} slot
 * @param {string} title
 * @param {Choice[]} all
 * @param {string[]} names
 */
function showCards(slot, title, all, names) {
  const offered = all.filter(({ name }) => names.includes(name));
  const before = slot.querySelector(":checked")?.getAttribute("value");
  const chosen = offered.find(({ name }) => name === before) ?? offered[0];
  fill(slot, chosen && radios(title, title.toLowerCase(), offered, chosen)).hidden = !chosen;
}

/**
 * @param {Recipes} recipes
 * @param {(method: Method) => void} chose Told the method, at first and whenever it changes.
 * @returns {{elements: HTMLElement[], showTask: (task: string) => void}} They are empty until `showTask` is called.
 */
export function recipeFields(recipes, chose) {
  const [presets, detectors] = [h("div", { class: "presets" }), h("div", { class: "presets" })];
  const list = h("div", { class: "methods", role: "group", "aria-label": "Method" });
  const current = h("span", { class: "muted" });
  const crf = h("input", { type: "checkbox", name: "dense_crf" });
  const refine = h(
    "label",
    { class: "row small" },
    crf,
    h(
      "span",
      {},
      h("strong", {}, "Refine with a DenseCRF"),
      h("span", { class: "muted" }, " Fits each mask's outline to the image's colours. Slower."),
    ),
  );
  /** @type {Method[]} */
  let methods = [];
  /** @param {string} name */
  const choose = (name) => {
    current.textContent = ` · method ${name}`;
    chose(/** @type {Method} */ (methods.find((method) => method.name === name)));
  };
  list.addEventListener("change", ({ target }) => choose(/** @type {HTMLInputElement} */ (target).value));

  /** @param {string} name */
  function showTask(name) {
    const task = /** @type {Task} */ (recipes.tasks.find((one) => one.name === name));
    showCards(presets, "Preset", recipes.presets, task.presets);
    showCards(detectors, "Detector", recipes.detectors, task.detectors);
    // A disabled box is left out of the form.
    refine.hidden = crf.disabled = !task.dense_crf;
    methods = recipes.methods.filter(({ tasks }) => tasks.includes(name));
    const grouped = Map.groupBy(methods, (method) =>
      GROUPS.find(({ kinds }) => kinds.every((kind) => method.kinds.includes(kind))),
    );
    fill(
      list,
      GROUPS.filter((group) => grouped.has(group)).map((group) =>
        radios(group.title, "method", grouped.get(group) ?? [], methods[0]),
      ),
    );
    choose(methods[0].name);
  }

  const advanced = h(
    "details",
    {},
    h("summary", {}, "Advanced", current),
    h("div", { class: "stack" }, list, refine),
  );
  return { elements: [presets, detectors, advanced], showTask };
}
