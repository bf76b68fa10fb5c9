/** What a training measured: scores, the worst images and curves. Each part takes one model, or two to compare. */

import { h, svg } from "../../lib/dom.js";
import { count, percent } from "../../lib/format.js";
import { classOf, trainedClassOf } from "../../lib/project.js";
import { card, className, meter, notice, swatch, table } from "../../lib/widgets.js";
import { benchmarkFigures, precisionRecall } from "./benchmark.js";
import { errorTable, objectFigures } from "./object-scores.js";
import { predictionTile } from "./predictions.js";

/** @import { Model, Project } from "../../lib/types.js" */

const LINE_COLORS = ["var(--accent-text)", "var(--state-started)"];
const WORST_SHOWN = 4;

/**
 * @param {Project} project
 * @param {Model[]} models
 */
export function scoreCards(project, models) {
  const metrics = [...new Set(models.flatMap(({ report }) => report.scores.map(({ metric }) => metric)))];
  const notes = models.map(
    ({ number, report }) =>
      report.note && notice("info", models.length > 1 ? `Model ${number}: ${report.note}` : report.note),
  );
  if (metrics.length === 0) return [card("Scores", null, notes)];
  return metrics.map((metric, index) => {
    const columns = models.map((model) => scoreColumn(project, model, models, metric));
    return card(metric, null, index === 0 && notes, h("div", { class: "side-by-side" }, columns));
  });
}

/**
 * @param {Project} project
 * @param {Model} model
 * @param {Model[]} models
 * @param {string} metric
 */
function scoreColumn(project, model, models, metric) {
  /** @param {Model} one */
  const scoreOf = ({ report }) => report.scores.find((candidate) => candidate.metric === metric);
  const score = scoreOf(model);
  const title = models.length > 1 && h("h3", {}, `Model ${model.number}`);
  if (!score)
    return h("div", { class: "stack" }, title, h("p", { class: "muted" }, "Not measured for this model."));
  const withAp = score.map != null;
  const headings = score.figures?.map(({ name }) => name) ?? (withAp ? ["F", "AP"] : ["Score"]);
  // Beside many figures, two models leave no room for bars.
  const crowded = headings.length > 2 && models.length > 1;
  /** @type {(id: number, value: number) => string | HTMLElement} */
  const measure = (id, value) =>
    crowded
      ? percent(value, 1)
      : h("div", { class: "measure" }, meter(value, classOf(project, id).color), percent(value, 1));
  const rows = score.classes.map(({ class_id: id, score: value, ap, others }) => [
    className(trainedClassOf(project, id)),
    value === null ? h("span", { class: "muted" }, "Not in these images") : measure(id, value),
    ...(others ?? (withAp ? [ap] : [])).map((other) => (other == null ? "–" : percent(other, 1))),
  ]);
  const worst = score.worst
    .slice(0, WORST_SHOWN)
    .map(({ image_id: id, score: value }) =>
      predictionTile(project, model, models, { id, name: `Image ${id}` }, percent(value)),
    );
  const figures =
    objectFigures(score) ??
    benchmarkFigures(score) ??
    h(
      "p",
      {},
      h("span", { class: "figure" }, percent(score.mean, 1)),
      h("span", { class: "muted" }, ` mean, on ${count(score.images, "image")}`),
    );
  const numbers = h(
    "div",
    { class: "stack" },
    h(
      "div",
      {},
      figures,
      h("p", { class: "muted" }, h("strong", {}, "Measured against: "), score.measured_against),
    ),
    rows.length > 0 && table(["Class", ...headings], rows),
    errorTable(score),
    worst.length > 0 && [h("h3", {}, "Worst images"), h("ul", { class: "gallery" }, worst)],
  );
  // A curve of all classes together is shown with the other model's, for comparison.
  const ofModels = models.map((one, index) => ({
    name: `Model ${one.number}`,
    color: LINE_COLORS[index],
    points: (score.curve && scoreOf(one)?.curve) ?? [],
    dashed: one !== model,
  }));
  const ofClasses = score.classes.map(({ class_id: id, curve }) => ({
    ...trainedClassOf(project, id),
    points: curve ?? [],
  }));
  const plot = precisionRecall([...ofModels, ...ofClasses].filter(({ points }) => points.length > 0));
  return h("div", { class: "stack" }, title, h("div", { class: "score" }, numbers, plot));
}

/** @param {Model[]} models */
export function curveCards(models) {
  const names = [...new Set(models.flatMap(({ report }) => Object.keys(report.curves)))];
  const legend = () =>
    models.length > 1 &&
    h(
      "div",
      { class: "legend" },
      models.map(({ number }, index) =>
        h("span", { class: "row" }, swatch(LINE_COLORS[index]), `Model ${number}`),
      ),
    );
  const cards = names.map((name) =>
    card(
      `Loss: ${name.toLowerCase()}`,
      legend(),
      lineChart(models.map(({ report }) => report.curves[name] ?? [])),
    ),
  );
  return cards.length > 0 && h("div", { class: "columns" }, cards);
}

/** @param {[step: number, value: number][][]} lines */
function lineChart(lines) {
  const points = lines.flat();
  const lastStep = Math.max(1, ...points.map(([step]) => step));
  const highest = Math.max(1e-9, ...points.map(([, value]) => value));
  const paths = lines.map((line, index) =>
    svg("polyline", {
      points: line.map(([step, value]) => `${step / lastStep},${1 - value / highest}`).join(" "),
      style: { stroke: LINE_COLORS[index] },
    }),
  );
  const ends = lines
    .filter((line) => line.length > 0)
    .map((line) => `from ${line[0][1].toPrecision(2)} to ${line.at(-1)?.[1].toPrecision(2)}`);
  /** @type {(kind: string, labels: string[]) => HTMLElement} */
  const axis = (kind, labels) =>
    h(
      "div",
      { class: kind },
      labels.map((label) => h("span", {}, label)),
    );
  return h(
    "div",
    { class: "line-chart", role: "img", "aria-label": `The loss goes ${ends.join(", and ")}.` },
    axis("values", [highest.toPrecision(2), (highest / 2).toPrecision(2), "0"]),
    svg(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      svg("path", { d: "M0 0H1M0 .5H1M0 1H1" }),
      paths,
    ),
    axis("steps", ["0", count(lastStep, "step")]),
  );
}
