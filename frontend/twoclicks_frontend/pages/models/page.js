import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, dotted, duration, moment, percent } from "../../lib/format.js";
import { may, withQuery } from "../../lib/project.js";
import { defaultThreshold, findsBoundaries, findsObjects, recipeText } from "../../lib/tasks.js";
import { toast } from "../../lib/toast.js";
import { badge, button, card, copyable, emptyState, pageHeader, select, table } from "../../lib/widgets.js";
import { createToken } from "../account.js";
import {
  failureNotice,
  isUnderWay,
  JOB_KINDS,
  jobBadge,
  jobCard,
  jobNoun,
  loadJobs,
  logButton,
} from "../jobs.js";
import { historyCard, reportAction, reportButton } from "../results.js";
import { batchCard, describeFileJob, downloadMenu, uploadButton } from "./files.js";
import { askToTrain } from "./launch.js";
import { curveCards, scoreCards } from "./report.js";
import { galleryCard, tryCard } from "./trials.js";

/** @import { Job, Model } from "../../lib/types.js" */
/** @import { ProjectVisit } from "../../router.js" */

/** @param {Job} job */
const makesModel = ({ kind }) => kind === "training" || kind === "model_upload";

/** @param {ProjectVisit} visit */
export async function modelsPage(visit) {
  const { project, query, signal, reload } = visit;
  // Jobs first: one that ends between the two requests is then still followed to its model.
  const jobs = await loadJobs(project, "training", "model_upload", "onnx", "predictions");
  /** @type {Model[]} */
  const models = await api("GET", `/api/projects/${project.id}/models`);
  /** @param {string} key */
  const named = (key) => models.find(({ id }) => `${id}` === query.get(key));
  const model = named("model") ?? models[0];
  const rival = named("compare");
  // Models of two tasks answer different questions.
  const shown = rival && rival !== model && rival.task === model.task ? [model, rival] : [model];
  const underWay = jobs.filter(isUnderWay).reverse();

  /** @param {Job} job */
  function ended(job) {
    if (job.state === "cancelled") toast(`The ${jobNoun(job)} was cancelled.`);
    if (job.state === "done" && makesModel(job)) {
      history.replaceState(null, "", `#/projects/${project.id}/models`);
      toast("The new model is ready.", reportAction(job));
    }
    return reload();
  }
  const train =
    may(project, "train") &&
    button("Train", () => askToTrain(project, model?.task, reload), { kind: "primary", icon: "play" });
  const actions = train && [uploadButton(visit), train];
  const trainings = jobs.filter((job) => makesModel(job) && !isUnderWay(job));
  // Only those who may start a kind of job may have its file.
  const fileJobs = jobs.filter((job) => !makesModel(job) && may(project, JOB_KINDS[job.kind].action));
  const isBlank = !model && underWay.length === 0;
  const firstStep = train
    ? "Box, scribble on or tag a few images, then train. The model outlines the same things in images that it has never seen."
    : "Models appear here once an admin of the project trains one.";

  return h(
    "div",
    { class: "screen" },
    pageHeader(
      "Models",
      "Train on your labels, look at the results, and serve the best.",
      !isBlank && actions,
    ),
    underWay.map((job) => jobCard(project, job, signal, ended)),
    failureNotice(jobs[0]),
    isBlank && emptyState("model", "No model yet", firstStep, actions),
    model && [
      chooser(visit, models, shown),
      h(
        "div",
        { class: "side-by-side" },
        shown.map((one) => modelCard(visit, one)),
      ),
      await galleryCard(project, shown),
      tryCard(project, shown, signal),
      may(project, "predictMany") &&
        batchCard(visit, model, jobs.find(({ kind }) => kind === "predictions")?.options.format),
      historyCard("Downloads", fileJobs, (job) => describeFileJob(job, models)),
      scoreCards(project, shown),
      curveCards(shown),
      servingCard(visit, model, models),
    ],
    trainings.length > 0 && trainingsCard(visit, trainings, models),
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {Model[]} models
 * @param {Model[]} shown
 */
function chooser({ project }, models, [model, rival]) {
  if (models.length < 2) return null;
  /** @type {(first: string | number, second?: string | number) => void} */
  const show = (first, second) =>
    location.assign(
      withQuery(`#/projects/${project.id}/models`, {
        model: `${first}`,
        ...(second && { compare: `${second}` }),
      }),
    );
  const mixed = models.some(({ task }) => task !== model.task);
  /** @param {Model} one */
  const option = (one) =>
    /** @type {const} */ ([
      one.id,
      dotted(`Model ${one.number}`, mixed && one.task, one.promoted && "promoted"),
    ]);
  const others = models.filter((one) => one !== model && one.task === model.task).map(option);
  return h(
    "div",
    { class: "row" },
    select(models.map(option), {
      value: model.id,
      "aria-label": "Model",
      change: (id) => show(id, rival?.id),
    }),
    others.length > 0 && [
      h("span", { class: "muted" }, "compared with"),
      select([["", "Nothing"], ...others], {
        value: rival?.id,
        "aria-label": "Compare with",
        change: (id) => show(model.id, id),
      }),
    ],
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {Model} model
 */
function modelCard(visit, model) {
  const { project, reload } = visit;
  const { id, number, task, promoted, report } = model;
  const promote = async () => {
    await api("POST", `/api/models/${id}/promote`);
    toast(`The project's address for ${task} now answers with model ${number}.`);
    await reload();
  };
  const rollBack = async () => {
    const restored = await api("POST", `/api/projects/${project.id}/rollback`, { task });
    toast(`The project's address for ${task} answers with model ${restored.number} again.`);
    await reload();
  };
  const action = promoted
    ? model.can_roll_back &&
      button("Roll back", rollBack, {
        icon: "restore",
        "data-tip": "Serve the model that was promoted before this one",
      })
    : button("Promote", promote, {
        icon: "upload",
        "data-tip": `Serve this model at the project's stable address for ${task}`,
      });
  const facts = dotted(
    recipeText(model),
    findsObjects(model) && `threshold ${defaultThreshold(model).toFixed(2)}`,
    report.images === null
      ? "uploaded"
      : `${count(report.images, "image")} in ${duration(report.seconds ?? 0)}`,
    moment(model.created_at),
  );
  return h(
    "section",
    { class: "card row wrap model-card" },
    h(
      "div",
      { class: "grow" },
      h("div", { class: "row" }, h("h2", {}, `Model ${number}`), promoted && badge("Promoted", "success")),
      h("p", { class: "muted small" }, facts),
    ),
    may(project, "train") && [downloadMenu(visit, model), action],
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {Model} model
 * @param {Model[]} models
 */
function servingCard({ project }, model, models) {
  const served = models.find(({ promoted, task }) => promoted && task === model.task);
  /** @param {string} path */
  const curl = (path) =>
    copyable(
      `curl -H "Authorization: Bearer $TOKEN" -F file=@photo.jpg "${location.origin}${path}"`,
      "command",
    );
  /** @param {import("../../lib/dom.js").Child} text */
  const line = (text) => h("p", { class: "muted" }, text);
  return card(
    "Call it from a program",
    button("New token", () => createToken(), { icon: "key" }),
    served && [
      line(
        `The project's stable address answers with whichever ${model.task} model is promoted: now model ${served.number}.`,
      ),
      curl(`/api/projects/${project.id}/predict?task=${model.task}`),
    ],
    line(
      `This address always answers with model ${model.number}.${served ? "" : " Promote a model to give its task one that stays the same as you retrain."}`,
    ),
    curl(`/api/models/${model.id}/predict`),
    model.task === "semantic" &&
      line(
        "The reply is JSON, with each class's mask as COCO RLE and its confidence. Ask for format=png for class indices, format=overlay for a picture, or format=polygons.",
      ),
    findsObjects(model) && [
      line([
        "The reply is JSON, with a row for each object that reaches the threshold: its class, score, box and area.",
        model.task === "parts" && " A part has the id of its object as parent_id.",
        model.task === "detect"
          ? " Ask for format=overlay for a picture."
          : " Each mask is COCO RLE. Ask for format=overlay for a picture, format=png for the objects' ids, or format=polygons.",
      ]),
      curl(`/api/models/${model.id}/predict?format=overlay&threshold=${defaultThreshold(model).toFixed(2)}`),
    ],
    findsBoundaries(model) && [
      line([
        "The reply is JSON, with the lines as RLE and as polylines. Ask for format=svg to draw them, format=overlay for a picture, or format=png for their strengths.",
        model.task === "boundary" && " Either takes a class_id.",
      ]),
      curl(`/api/models/${model.id}/predict?format=svg&threshold=${defaultThreshold(model).toFixed(2)}`),
    ],
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {Job[]} jobs
 * @param {Model[]} models
 */
function trainingsCard({ project }, jobs, models) {
  const rows = jobs.map((job) => {
    const model = models.find(({ id }) => id === job.model_id);
    const score = model?.report.scores[0];
    const link =
      model && h("a", { href: `#/projects/${project.id}/models?model=${model.id}` }, `Model ${model.number}`);
    return [
      h("span", { class: "row" }, link ?? jobBadge(job), model?.promoted && badge("Promoted", "success")),
      moment(job.created_at),
      job.kind === "training" ? recipeText(job.options) : "Uploaded",
      score ? `${percent(score.mean, 1)} ${score.metric}` : "–",
      h("span", { class: "row" }, reportButton(job), logButton(job)),
    ];
  });
  return card("All trainings", null, table(["Result", "Started", "Recipe", "Score", ""], rows));
}
