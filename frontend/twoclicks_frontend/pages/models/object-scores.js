/** The scores of separate objects: their means, and the kinds of false detection. */

import { h } from "../../lib/dom.js";
import { count, percent } from "../../lib/format.js";
import { table } from "../../lib/widgets.js";
import { figure } from "./benchmark.js";

/** @import { Score } from "../../lib/types.js" */

/** @param {Score} score Gives null for a score of anything but objects. */
export function objectFigures({ figures, mean_of_parts: ofParts, images }) {
  if (!figures) return null;
  const means = figures.map(({ name, mean, meaning }) => figure(name, mean, meaning));
  const parts = figure(
    "Parts alone",
    ofParts,
    `The mean of ${figures[0].name} over the classes that are parts`,
  );
  return [
    h("dl", { class: "benchmark" }, means, ofParts !== figures[0].mean && parts),
    h("p", { class: "muted" }, `On ${count(images, "image")}.`),
  ];
}

/** @param {Score} score */
export function errorTable({ errors, similar }) {
  if (!errors?.length) return null;
  const rows = errors.map(({ kind, count: found, regained }) => [
    kind,
    found.toLocaleString(),
    percent(regained, 1),
  ]);
  return [
    h("h3", {}, "False detections"),
    table(["Kind", "At the threshold", "AP regained without them"], rows),
    h(
      "p",
      { class: "muted" },
      "A mislocalised one touches an object of its class, but fits it badly or repeats it. ",
      similar && `Similar classes are ${similar}.`,
    ),
  ];
}
