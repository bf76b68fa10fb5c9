import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, number, percent } from "../lib/format.js";
import { activeClasses, finishedCount, STATES } from "../lib/project.js";
import {
  card,
  className,
  emptyState,
  linkButton,
  meter,
  pageHeader,
  person,
  swatch,
  table,
} from "../lib/widgets.js";

/** @import { Dashboard, ImageState, Project } from "../lib/types.js" */

const DAYS_SHOWN = 14;
const DAY = 86_400_000;

/** @param {import("../router.js").ProjectVisit} visit */
export async function dashboardPage({ project }) {
  /** @type {Dashboard} */
  const dashboard = await api("GET", `/api/projects/${project.id}/dashboard`);
  const header = pageHeader("Dashboard", "Progress, class balance and labelling time.");
  if (project.image_count === 0) {
    const next = linkButton("Go to images", `#/projects/${project.id}`);
    return h(
      "div",
      { class: "screen" },
      header,
      emptyState("chart", "Nothing to count yet", "Progress shows here once the project has images.", next),
    );
  }
  return h(
    "div",
    { class: "screen" },
    header,
    figures(project, dashboard),
    card("Progress", null, progress(project, dashboard)),
    h(
      "div",
      { class: "columns" },
      card(
        "Images done each day",
        h("span", { class: "muted small" }, `Last ${DAYS_SHOWN} days, UTC`),
        dailyChart(dashboard),
      ),
      card("People", null, people(dashboard)),
    ),
    card("Class balance", null, classBalance(project, dashboard)),
  );
}

/** @typedef {(project: Project, dashboard: Dashboard) => import("../lib/dom.js").Child} Part */

/** @type {Part} */
function figures({ image_count: images }, { states, people, median_seconds: median }) {
  const finished = finishedCount(states);
  const spent = people.reduce((sum, { seconds }) => sum + seconds, 0);
  const entries = [
    ["Finished", percent(finished / images), `${number(finished)} of ${count(images, "image")}`],
    ["Labelling time", duration(spent), "active time in the editor"],
    ["Time for an image", median === null ? "–" : duration(median), "median of finished images"],
    ["Work left", median === null ? "–" : duration(median * (images - finished)), "at that pace"],
  ];
  const tiles = entries.map(([name, value, detail]) =>
    h(
      "div",
      { class: "card" },
      h("dt", {}, name),
      h("dd", { class: "figure" }, value),
      h("dd", { class: "muted small" }, detail),
    ),
  );
  return h("dl", { class: "figures" }, tiles);
}

/** @type {Part} */
function progress({ id }, { states }) {
  const parts = Object.entries(STATES).map(([state, { label }]) => ({
    state,
    label,
    images: states[/** @type {ImageState} */ (state)] ?? 0,
    color: `var(--state-${state})`,
  }));
  const segments = parts.map(
    ({ images, color }) => images > 0 && h("div", { style: { flex: `${images}`, background: color } }),
  );
  const legend = parts.map(({ state, label, images, color }) =>
    h(
      "a",
      { class: "row quiet", href: `#/projects/${id}?state=${state}` },
      swatch(color),
      label,
      h("strong", {}, number(images)),
    ),
  );
  return [h("div", { class: "stacked-bar" }, segments), h("div", { class: "legend" }, legend)];
}

/** @param {Dashboard} dashboard */
function dailyChart({ days }) {
  const doneByDay = new Map(days.map(({ day, done }) => [day, done]));
  const recent = Array.from({ length: DAYS_SHOWN }, (_, index) => {
    const day = new Date(Date.now() - (DAYS_SHOWN - 1 - index) * DAY).toISOString().slice(0, 10);
    return { day, done: doneByDay.get(day) ?? 0 };
  });
  const most = Math.max(1, ...recent.map(({ done }) => done));
  const bars = recent.map(({ day, done }) =>
    h(
      "li",
      { "aria-label": `${day}: ${count(done, "image")}` },
      done > 0 && number(done),
      h("div", { class: done > 0 && "filled", style: { height: `${(100 * done) / most}px` } }),
      Number(day.slice(8)),
    ),
  );
  return h("ol", { class: "day-chart" }, bars);
}

/** @param {Dashboard} dashboard */
function people({ people: entries }) {
  if (entries.length === 0) return h("p", { class: "muted" }, "Nobody has labelled an image yet.");
  const rows = entries.map(({ name, images_done: done, seconds }) => [
    person(name),
    number(done),
    duration(seconds),
  ]);
  return table(["Name", "Images done", "Time"], rows);
}

/** @type {Part} */
function classBalance(project, { classes }) {
  const unused = { images: 0, boxes: 0, masks: 0, scribbles: 0 };
  const uses = activeClasses(project)
    .map((labelClass) => ({
      labelClass,
      ...(classes.find((use) => use.class_id === labelClass.id) ?? unused),
    }))
    .sort((a, b) => b.images - a.images);
  const rows = uses.map(({ labelClass, images, boxes, masks, scribbles }) => [
    className(labelClass),
    h("div", { class: "measure" }, meter(images / (uses[0].images || 1), labelClass.color), number(images)),
    ...[boxes, masks, scribbles].map(number),
  ]);
  return table(["Class", "Images", "Boxes", "Masks", "Scribbles"], rows);
}
