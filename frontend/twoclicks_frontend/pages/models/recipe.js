/** The fields that choose a recipe: a preset and, under Advanced, a method and the DenseCRF. */

import { fill, h } from "../../lib/dom.js";

/** @import { Choice, Recipes } from "../../lib/types.js" */

/** The groups of methods, in order. A method is in the first whose kinds of label it all reads. */
const GROUPS = [
  { title: "From every kind of label", kinds: ["boxes", "scribbles", "tags", "masks"] },
  { title: "From boxes and a few masks", kinds: ["boxes", "masks"] },
  { title: "From boxes", kinds: ["boxes"] },
  { title: "From scribbles", kinds: ["scribbles"] },
  { title: "From tags", kinds: ["tags"] },
  { title: "From true masks", kinds: ["masks"] },
];

/**
 * @param {string} title
 * @param {string} field The name in the form.
 * @param {Choice[]} choices
 * @param {Choice} chosen
 */
function radios(title, field, choices, chosen) {
  const labels = choices.map((choice) =>
    h(
      "label",
      { class: "choice" },
      h("input", { type: "radio", name: field, value: choice.name, checked: choice === chosen }),
      h("strong", {}, choice.name),
      " ",
      h("span", { class: "muted small" }, choice.description),
    ),
  );
  return h("fieldset", { class: "choices" }, h("legend", {}, title), h("div", {}, labels));
}

/** @param {Recipes} recipes */
export const presetField = ({ presets }) =>
  h("div", { class: "presets" }, radios("Preset", "preset", presets, presets[0]));

/**
 * @param {Recipes} recipes
 * @param {(method: string) => void} chose Told the method, at first and whenever it changes.
 * @returns {{element: HTMLElement, showTask: (task: string) => void}} It is empty until `showTask` is called.
 */
export function advancedFields(recipes, chose) {
  const list = h("div", { class: "methods", role: "group", "aria-label": "Method" });
  const current = h("span", { class: "muted" });
  /** @param {string} method */
  const choose = (method) => {
    current.textContent = ` · method ${method}`;
    chose(method);
  };
  list.addEventListener("change", ({ target }) => choose(/** @type {HTMLInputElement} */ (target).value));

  /** @param {string} task */
  function showTask(task) {
    const methods = recipes.methods.filter(({ tasks }) => tasks.includes(task));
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

  const refine = h(
    "label",
    { class: "row small" },
    h("input", { type: "checkbox", name: "dense_crf" }),
    h(
      "span",
      {},
      h("strong", {}, "Refine with a DenseCRF"),
      h("span", { class: "muted" }, " Fits each mask's outline to the image's colours. Slower."),
    ),
  );
  const element = h(
    "details",
    {},
    h("summary", {}, "Advanced", current),
    h("div", { class: "stack" }, list, refine),
  );
  return { element, showTask };
}
