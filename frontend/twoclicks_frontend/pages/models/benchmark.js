/** The benchmark of boundaries: its figures, and precision against recall. */

import { h, svg } from "../../lib/dom.js";
import { count, percent } from "../../lib/format.js";
import { className } from "../../lib/widgets.js";

/** @typedef {[recall: number, precision: number]} Point */
/** @typedef {{name: string, color: string, points: Point[], dashed?: boolean}} Curve */

const SIDE = 260;
const TICKS = [0, 0.2, 0.4, 0.6, 0.8, 1];
const ISO_F = [0.2, 0.4, 0.6, 0.8];
const ISO_STEPS = 40;

/** @type {(name: string, value: number | null | undefined, meaning: string) => false | HTMLElement} */
export const figure = (name, value, meaning) =>
  value != null &&
  h("div", { "data-tip": meaning }, h("dt", {}, name), h("dd", { class: "figure" }, percent(value, 1)));

/** @param {import("../../lib/types.js").Score} score Gives null for a score of anything but boundaries. */
export function benchmarkFigures({ mean, images, ods, ois, ap, threshold, map }) {
  if (ods == null && map == null) return null;
  const figures =
    map == null
      ? [
          figure("ODS", ods, "The best F with one threshold for all images"),
          figure("OIS", ois, "The F with each image at its own best threshold"),
          figure("AP", ap, "The area under the curve"),
        ]
      : [
          figure("mF", mean, "The mean of each class's best F"),
          figure("mAP", map, "The mean of the areas under the classes' curves"),
        ];
  const best = threshold == null ? "" : ` F is best at the threshold ${threshold.toFixed(2)}.`;
  return [
    h("dl", { class: "benchmark" }, figures),
    h("p", { class: "muted" }, `On ${count(images, "image")}.${best}`),
  ];
}

/** @param {Point} point */
const fOf = ([recall, precision]) => (2 * recall * precision) / (recall + precision) || 0;

/** @param {Point[]} points */
const bestOf = (points) => points.reduce((best, point) => (fOf(point) > fOf(best) ? point : best));

/** @type {(point: Point) => [x: number, y: number]} */
const placed = ([recall, precision]) => [recall * SIDE, (1 - precision) * SIDE];

/** @type {(points: Point[], props?: import("../../lib/dom.js").Props) => SVGElement} */
const line = (points, props = {}) => svg("polyline", { points: points.map(placed).join(" "), ...props });

/** @type {(text: string, x: number, y: number, anchor?: string) => SVGElement} */
const label = (text, x, y, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);

/** @param {number} f Gives the line along which F stays the same, named at its end. */
function isoF(f) {
  const least = f / (2 - f);
  /** @type {Point[]} */
  const points = Array.from({ length: ISO_STEPS + 1 }, (_, step) => {
    // Closer together where the line bends.
    const recall = least + (1 - least) * (step / ISO_STEPS) ** 2;
    return [recall, (f * recall) / (2 * recall - f)];
  });
  return svg("g", {}, line(points), label(`F ${f}`, SIDE + 5, (1 - least) * SIDE, "start"));
}

/** @param {Curve} curve Its dot is where F is best. */
function curveOf({ name, color, points, dashed }) {
  const [cx, cy] = placed(bestOf(points));
  // A threshold that keeps no line has no precision.
  const defined = points.filter((point) => fOf(point) > 0);
  return svg(
    "g",
    {},
    svg("title", {}, name),
    line(defined, { class: "curve", style: { stroke: color }, "stroke-dasharray": dashed && "4 4" }),
    svg("circle", { cx, cy, r: 3.5, fill: color }),
  );
}

/** @param {Curve[]} curves Gives null if there is none. */
export function precisionRecall(curves) {
  if (curves.length === 0) return null;
  const summaries = curves.map(({ name, points }) => {
    const [recall, precision] = bestOf(points);
    return `${name} is best at ${percent(recall)} recall and ${percent(precision)} precision.`;
  });
  const plot = svg(
    "svg",
    {
      viewBox: `-44 -6 ${SIDE + 80} ${SIDE + 46}`,
      role: "img",
      "aria-label": `Precision against recall. ${summaries.join(" ")}`,
    },
    ISO_F.map(isoF),
    svg("rect", { width: SIDE, height: SIDE }),
    TICKS.map((tick) => [
      label(`${tick}`, tick * SIDE, SIDE + 13),
      label(`${tick}`, -7, (1 - tick) * SIDE, "end"),
    ]),
    label("Recall", SIDE / 2, SIDE + 31),
    svg("g", { transform: "rotate(-90)" }, label("Precision", -SIDE / 2, -37)),
    curves.map(curveOf),
  );
  return h(
    "div",
    { class: "precision-recall" },
    plot,
    curves.length > 1 && h("div", { class: "legend" }, curves.map(className)),
  );
}
