/** A model's separate objects over an image, with their counts, threshold and downloads. */

import { largestFirst, paintMasks } from "../../editor/mask-painter.js";
import { decodeRle } from "../../editor/rle.js";
import { fill, h } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { classOf } from "../../lib/project.js";
import { defaultThreshold, THRESHOLDS } from "../../lib/tasks.js";
import { className } from "../../lib/widgets.js";
import { downloadButtons, predict } from "./requests.js";

/** @import { FoundObject, ObjectPrediction, Project } from "../../lib/types.js" */

const LARGE = 1400;
const FILL = 0.5;
const UNION_COLOR = "#b4b8c2";
/** Lighter or darker by turns, so that neighbours of one class seldom look the same. */
const SHADES = [0, 0.35, -0.35, 0.18, -0.18];

/** @type {(project: Project, one: FoundObject) => string} */
const colorOf = (project, { class_id: id }) => (id === null ? UNION_COLOR : classOf(project, id).color);

/** @type {(color: string, place: number) => string} */
function shaded(color, place) {
  const share = SHADES[place % SHADES.length];
  return color.replace(/\w\w/g, (digits) => {
    const value = parseInt(digits, 16);
    return Math.round(value + Math.abs(share) * ((share > 0 ? 255 : 0) - value))
      .toString(16)
      .padStart(2, "0");
  });
}

/** @param {FoundObject[]} objects Gives those of each class, the commonest first. */
const byClass = (objects) =>
  [...Map.groupBy(objects, ({ class_id: id }) => id).values()].sort((a, b) => b.length - a.length);

/**
 * @param {Project} project
 * @param {ObjectPrediction} prediction
 * @param {number} longSide Of the canvas.
 */
export function objectCanvas(project, { width, height, objects }, longSide) {
  const scale = longSide / Math.max(width, height);
  const found = byClass(objects).map((own) => `${own.length} ${own[0].name}`);
  const canvas = h("canvas", {
    width: Math.ceil(width * scale),
    height: Math.ceil(height * scale),
    role: "img",
    "aria-label": `Predicted: ${found.join(", ") || "nothing"}`,
  });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const paints = objects.flatMap((one, place) =>
    one.rle ? { mask: decodeRle(one.rle), color: shaded(colorOf(project, one), place), fill: FILL } : [],
  );
  paintMasks(context, largestFirst(paints), undefined, longSide < LARGE ? 1 : 2);
  // Its parts may hide all of an object's mask.
  const wholes = new Set(objects.map(({ parent_id: id }) => id));
  context.lineWidth = 3;
  for (const one of objects.filter(({ id, rle }) => !rle || wholes.has(id)).reverse()) {
    const [x0, y0, x1, y1] = one.box.map((edge) => edge * scale);
    context.strokeStyle = colorOf(project, one);
    context.strokeRect(x0, y0, x1 - x0, y1 - y0);
  }
  return canvas;
}

/** @type {(project: Project, objects: FoundObject[]) => import("../../lib/dom.js").Child} */
function counts(project, objects) {
  if (objects.length === 0) return h("span", { class: "muted" }, "Nothing reaches the threshold.");
  const parts = objects.filter(({ parent_id: id }) => id !== null).length;
  const total = count(objects.length - parts, "object") + (parts ? ` with ${count(parts, "part")}` : "");
  const classes = byClass(objects).map((own) =>
    h(
      "span",
      { class: "row" },
      className({ name: own[0].name, color: colorOf(project, own[0]) }),
      h("span", { class: "muted" }, number(own.length)),
    ),
  );
  return [h("strong", {}, total), classes];
}

/** @type {import("./predictions.js").Show} */
export function showObjects(project, model, photo, overlay, fail) {
  let threshold = defaultThreshold(model);
  const legend = h("div", { class: "legend", role: "status" });
  const reading = h("span", { "aria-hidden": true }, threshold.toFixed(2));

  // Asked anew for each threshold, which also decides which parts make an object.
  async function load() {
    const asked = threshold;
    fill(overlay, h("span", { class: "spinner" }));
    /** @type {ObjectPrediction} */
    const prediction = await predict(model, photo, asked === defaultThreshold(model) ? undefined : asked);
    if (asked !== threshold) return;
    fill(overlay, objectCanvas(project, prediction, LARGE));
    fill(legend, counts(project, prediction.objects));
  }

  const slider = h("input", { type: "range", ...THRESHOLDS, value: threshold });
  slider.addEventListener("input", () => (reading.textContent = slider.valueAsNumber.toFixed(2)));
  let timer = 0;
  slider.addEventListener("change", () => {
    threshold = slider.valueAsNumber;
    // An arrow key that is held down changes it many times a second.
    clearTimeout(timer);
    timer = setTimeout(() => load().catch(fail), 200);
  });
  const downloads = downloadButtons(model, photo, (format) => ({
    query: { threshold: `${threshold}` },
    name: format === "overlay" || format === "polygons" ? format : "objects",
  }));
  load().catch(fail);
  return h(
    "div",
    { class: "row wrap prediction-controls" },
    legend,
    h("label", { class: "row muted" }, "Threshold", slider, reading),
    downloads,
  );
}
