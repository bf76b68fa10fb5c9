/** Fields that several forms share: a format, and which of the project's images. */

import { field } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { STATES } from "../../lib/project.js";
import { checkbox, choiceGroup, select } from "../../lib/widgets.js";

/** @import { Format, ImageState, Summary } from "../../lib/types.js" */

/** @type {Record<string, string>} */
const TITLES = {
  voc: "Pascal VOC",
  coco: "COCO",
  yolo: "YOLO",
  cvat: "CVAT",
  labelstudio: "Label Studio",
  masks: "Mask PNGs",
  "grey-masks": "Grey mask PNGs",
  tags: "Tags",
  cityscapes: "Cityscapes",
  bsds: "BSDS",
  sbd: "SBD",
  "pascal-part": "PASCAL-Part",
  images: "Images only",
};

/** @param {string} name */
export const formatTitle = (name) => TITLES[name] ?? name;

/**
 * A menu whose hint describes what is chosen.
 * @param {string} label
 * @param {string} name In the form.
 * @param {{value: string, title: string, description: string}[]} choices
 * @param {string} [chosen]
 */
export function describedMenu(label, name, choices, chosen) {
  const hint = h("span");
  /** @param {string} value */
  const change = (value) => {
    hint.textContent = choices.find((choice) => choice.value === value)?.description ?? "";
  };
  const options = choices.map(({ value, title }) => /** @type {const} */ ([value, title]));
  const menu = select(options, { name, value: chosen, change });
  change(menu.value);
  return field(label, menu, hint);
}

/** @type {(label: string, formats: Format[], chosen?: string) => HTMLElement} */
export const formatMenu = (label, formats, chosen) =>
  describedMenu(
    label,
    "format",
    formats.map(({ name, description }) => ({ value: name, title: formatTitle(name), description })),
    chosen,
  );

/** @type {(formats: Format[], chosen?: string) => HTMLElement} */
export const maskFormatMenu = (formats, chosen = "voc") =>
  formatMenu(
    "Download the masks as",
    formats.filter(({ name, writable }) => writable && name !== "tags"),
    chosen,
  );

/** @type {string[]} Most formats cannot tell an image with no labels from one with nothing in it. */
const UNLABELLED_STATES = ["unlabelled", "skipped"];

/**
 * Boxes to tick for each state and split that the project has.
 * @param {Summary} summary
 */
export function imageChoice({ states, splits }) {
  const stateBoxes = Object.entries(STATES).map(([value, { label }]) => {
    const images = states[/** @type {ImageState} */ (value)] ?? 0;
    const box = checkbox([label, " ", h("span", { class: "muted" }, number(images))], {
      value,
      checked: true,
    });
    box.hidden = images === 0;
    return box;
  });
  const stateGroup = choiceGroup("In these states", stateBoxes);
  const splitGroup = choiceGroup(
    "Only these splits",
    splits.map((value) => checkbox(value, { value })),
  );
  /** @param {HTMLElement} group */
  const ticked = (group) =>
    [...group.querySelectorAll("input")].filter(({ checked }) => checked).map(({ value }) => value);
  return {
    element: h("div", { class: "stack ticks" }, stateGroup, splits.length > 0 && splitGroup),
    /** @param {boolean} wanted */
    tickUnlabelled(wanted) {
      for (const box of stateGroup.querySelectorAll("input"))
        if (UNLABELLED_STATES.includes(box.value)) box.checked = wanted;
    },
    /** As a request has them. */
    read() {
      if (!stateGroup.querySelector("label:not([hidden]) :checked"))
        throw new Error("Tick at least one state.");
      const splits = ticked(splitGroup);
      return { states: ticked(stateGroup), ...(splits.length > 0 && { splits }) };
    },
  };
}
