/** Takes a project out: as a data set in another tool's format, or whole, as an archive. */

import { api } from "../../lib/api.js";
import { field, form } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { count, dotted } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { may } from "../../lib/project.js";
import { findsBoundaries } from "../../lib/tasks.js";
import {
  button,
  card,
  checkbox,
  choiceGroup,
  emptyState,
  linkButton,
  notice,
  pageHeader,
  radio,
  select,
} from "../../lib/widgets.js";
import { failureNotice, isUnderWay, jobCard, loadJobs } from "../jobs.js";
import { follow, historyCard, readyCard } from "../results.js";
import { formatMenu, formatTitle, imageChoice } from "./fields.js";

/** @import { Format, Job, Model, PseudoLabels, Summary } from "../../lib/types.js" */
/** @import { ProjectVisit } from "../../router.js" */

/** @type {Record<string, string>} */
const SOURCES = { labels: "People's labels", pseudo_labels: "Pseudo-labels", predictions: "Predictions" };

/** @param {ProjectVisit} visit */
export async function exportPage(visit) {
  const { project, signal, reload } = visit;
  const header = pageHeader("Export", "Take labels, masks or the whole project with you.");
  if (!may(project, "export")) {
    const text = "Ask a reviewer or an admin of the project for an export.";
    return h("div", { class: "screen" }, header, emptyState("download", "Your role cannot export", text));
  }
  const jobs = await loadJobs(project, "export", "archive");
  const next = linkButton("Go to images", `#/projects/${project.id}`);
  return h(
    "div",
    { class: "screen narrow" },
    header,
    jobs
      .filter(isUnderWay)
      .reverse()
      .map((job) => jobCard(project, job, signal, reload)),
    failureNotice(jobs[0]),
    jobs[0] && readyCard("Ready to download", jobs[0], describe(jobs[0])),
    project.image_count > 0
      ? await dataSetCard(visit, jobs.find(({ kind }) => kind === "export")?.options)
      : emptyState("download", "No data set to export yet", "The project has no images.", next),
    historyCard("Downloads", jobs, describe),
    may(project, "manage") && archiveCard(visit),
  );
}

/** @param {Job} job */
function describe({ kind, options: { format, source, splits } }) {
  if (kind === "archive") return "Project archive";
  return dotted(formatTitle(format), SOURCES[source], splits?.join(", "));
}

/**
 * @param {ProjectVisit} visit
 * @param {{format?: string, source?: string}} [last] The options of the export before, which are offered again.
 */
async function dataSetCard({ project, query, reload }, last = {}) {
  const base = `/api/projects/${project.id}`;
  /** @type {[Format[], Summary, PseudoLabels, Model[]]} */
  const [formats, summary, pseudo, allModels] = await Promise.all([
    api("GET", "/api/formats"),
    api("GET", `${base}/summary`),
    api("GET", `${base}/pseudo-labels`),
    api("GET", `${base}/models`),
  ]);
  const models = allModels.filter((model) => !findsBoundaries(model));
  const mayGenerate = may(project, "train") && summary.labelled > 0;
  const made =
    pseudo.images > 0
      ? `Masks made from those labels, for ${count(pseudo.images, "image")}.`
      : `Masks made from those labels. ${mayGenerate ? "They are generated first." : "The project has none yet."}`;
  const sources = [
    {
      value: "labels",
      ready: true,
      text: `What was drawn or imported, on ${count(summary.labelled, "image")}.`,
    },
    { value: "pseudo_labels", ready: pseudo.images > 0 || mayGenerate, text: made },
    {
      value: "predictions",
      ready: models.length > 0,
      text:
        models.length > 0
          ? "A model's masks or objects, for any of the images."
          : "A model's masks or objects. The project has no such model yet.",
    },
  ];
  const chosen =
    sources.find(({ value, ready }) => ready && value === (query.get("source") ?? last.source)) ?? sources[0];
  const sourceGroup = choiceGroup(
    "What to export",
    sources.map(({ value, ready, text }) =>
      radio(SOURCES[value], text, {
        name: "source",
        value,
        checked: value === chosen.value,
        disabled: !ready,
      }),
    ),
  );
  const model = field(
    "Model",
    select(
      models.map(({ id, number, task, promoted }) => [
        id,
        dotted(`Model ${number}`, task !== "semantic" && task, promoted && "promoted"),
      ]),
      { name: "model" },
    ),
  );
  const outdated = `Labels have changed on ${count(pseudo.stale, "image")} since the pseudo-labels were made.`;
  const stale = mayGenerate
    ? checkbox(`Generate them again first. ${outdated}`, { name: "refresh" })
    : notice("info", outdated);
  const images = imageChoice(summary);
  const showSource = () => {
    const source = sourceGroup.querySelector(":checked")?.getAttribute("value");
    images.tickUnlabelled(source === "predictions");
    model.hidden = source !== "predictions";
    stale.hidden = source !== "pseudo_labels" || pseudo.stale === 0;
  };
  sourceGroup.addEventListener("change", showSource);
  showSource();
  const content = [
    h("div", { class: "presets" }, sourceGroup),
    model,
    stale,
    formatMenu(
      "Format",
      formats.filter(({ writable }) => writable),
      last.format ?? "coco",
    ),
    images.element,
    checkbox("Include the image files", { name: "images", checked: true }),
  ];
  const start = h("button", { class: "button primary" }, icon("download"), "Export");
  const options = form(content, start, async (values) => {
    const { format, source } = values;
    const refresh = source === "pseudo_labels" && (pseudo.images === 0 || "refresh" in values);
    const request = { format, source, refresh, images: "images" in values, ...images.read() };
    const modelId = source === "predictions" && { model_id: Number(values.model) };
    await follow(await api("POST", `${base}/exports`, { ...request, ...modelId }), reload);
  });
  return card("A data set", null, options);
}

/** @param {ProjectVisit} visit */
function archiveCard({ project, reload }) {
  const start = async () => {
    await follow(await api("POST", `/api/projects/${project.id}/archive`), reload);
  };
  const text =
    "One file with the images, every label with its history, and the models. Restore it from the Projects page of this or another server.";
  return card(
    "The whole project",
    button("Make an archive", start, { icon: "archive" }),
    h("p", { class: "muted" }, text),
  );
}
