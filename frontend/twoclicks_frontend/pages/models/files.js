/** Models as files, and their predictions for many images at once. */

import { api } from "../../lib/api.js";
import { ask } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { dotted, number } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { findsObjects } from "../../lib/tasks.js";
import { toast } from "../../lib/toast.js";
import { button, card, linkButton, menuButton, save } from "../../lib/widgets.js";
import { acceptDrops, pickFiles } from "../../uploads/files.js";
import { describedMenu, imageChoice } from "../export/fields.js";
import { follow } from "../results.js";
import { sendFiles } from "../sending.js";
import { batchForms } from "./requests.js";

/** @import { Job, Model } from "../../lib/types.js" */
/** @import { ProjectVisit } from "../../router.js" */
/** @import { Picked } from "../../uploads/files.js" */

const MOST_FILES = 1000;

/** @param {ProjectVisit} visit */
export function uploadButton({ project, reload }) {
  const upload = async () => {
    const picked = (await pickFiles("files")).slice(0, 1);
    if (await sendFiles(picked, (files, post) => post(`/api/projects/${project.id}/models`, "file", files)))
      await reload();
  };
  return button("Upload a model", upload, {
    icon: "upload",
    "data-tip": "A file that was downloaded from a Models page, or written by twoclicks train",
  });
}

/**
 * @param {ProjectVisit} visit
 * @param {Model} model
 */
export function downloadMenu({ reload }, model) {
  const path = `/api/models/${model.id}`;
  const look = /** @type {const} */ ({ icon: "download", "aria-label": `Download model ${model.number}` });
  if (model.task !== "semantic") return linkButton("Download", `${path}/file`, { ...look, download: true });
  return menuButton("Download", look, [
    [
      "The model's file",
      "For another twoclicks server, or for twoclicks predict.",
      () => save(`${path}/file`),
    ],
    [
      "ONNX",
      "One file that runs with only onnxruntime and Pillow.",
      () => api("POST", `${path}/onnx`).then((job) => follow(job, reload)),
    ],
  ]);
}

/** @type {(job: Job, models: Model[]) => string} */
export function describeFileJob({ kind, options }, models) {
  const model = models.find(({ id }) => id === options.model_id);
  const form = model && batchForms(model).find(({ value }) => value === options.format);
  return dotted(kind === "onnx" ? "ONNX" : "Predictions", model && `model ${model.number}`, form?.title);
}

/**
 * @param {ProjectVisit} visit
 * @param {Model} model
 * @param {string} [last] The form of the batch before, which is offered again.
 */
export function batchCard({ project, reload }, model, last) {
  const path = `/api/models/${model.id}/batches`;
  const formats = describedMenu("Results as", "format", batchForms(model), last);
  const format = () => formats.querySelector("select")?.value;

  async function predictProject() {
    const images = imageChoice(await api("GET", `/api/projects/${project.id}/summary`));
    await ask(`Predict with model ${model.number}`, images.element, {
      action: "Start predicting",
      submit: () =>
        api("POST", path, { format: format(), ...images.read() }).then((job) => follow(job, reload)),
    });
  }
  /** @param {Picked[]} picked */
  async function predictFiles(picked) {
    if (picked.length > MOST_FILES)
      return toast(`That is more than ${number(MOST_FILES)} files. Zip the folder, and drop the zip.`, {
        error: true,
      });
    const job = await sendFiles(picked, (files, post) =>
      post(`${path}/files?format=${format()}`, "files", files),
    );
    if (job) await follow(job, reload);
  }
  const zone = h(
    "div",
    { class: "drop-zone slim" },
    icon("upload"),
    h("span", { class: "muted" }, "Or drop a folder or a zip here. It is not added to the project."),
    h(
      "div",
      { class: "row" },
      button("Choose a folder", () => pickFiles("folder").then(predictFiles)),
      button("Choose a zip or images", () => pickFiles("files").then(predictFiles)),
    ),
  );
  const text = `You get a zip with model ${model.number}'s result for each image, and a CSV of areas and counts by class.${findsObjects(model) ? " Another has a row for each object." : ""}`;
  const all = project.image_count > 0 && button("Predict the project", predictProject, { icon: "play" });
  return acceptDrops(
    card("Predict many images", all, h("p", { class: "muted" }, text), formats, zone),
    predictFiles,
  );
}
