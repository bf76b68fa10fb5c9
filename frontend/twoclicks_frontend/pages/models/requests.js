/** Asks a model about one of the project's images, or about a photo that is sent along. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { stemOf } from "../../lib/format.js";
import { withQuery } from "../../lib/project.js";
import { findsBoundaries, findsObjects } from "../../lib/tasks.js";
import { button, save } from "../../lib/widgets.js";

/** @import { Model, ObjectPrediction, Prediction } from "../../lib/types.js" */
/** @typedef {{id: number} | {body: FormData}} Subject */
/** @typedef {Subject & {name: string, source: string}} Photo `source` is the address of its picture. */

const REMEMBERED = 300;
const MASK_FORMS = [
  { value: "png", title: "PNG", suffix: "png", description: "Each pixel holds the index of its class" },
  { value: "overlay", title: "Overlay", suffix: "jpg", description: "The photo under its masks" },
  {
    value: "json",
    title: "RLE",
    suffix: "json",
    description: "JSON with each class's mask as COCO RLE, and its confidence",
  },
  {
    value: "polygons",
    title: "Polygons",
    suffix: "json",
    description: "JSON with outlines, their holes and their confidence",
  },
];
const LINE_FORMS = [
  { value: "png", title: "PNG", suffix: "png", description: "Every line's strength, whatever the threshold" },
  {
    value: "overlay",
    title: "Overlay",
    suffix: "jpg",
    description: "The photo under the lines above the threshold",
  },
  {
    value: "json",
    title: "JSON",
    suffix: "json",
    description: "The lines above the threshold, of every class, as RLE and polylines",
  },
  { value: "svg", title: "SVG", suffix: "svg", description: "The lines above the threshold, as a drawing" },
];
const OBJECT_FORMS = [
  { value: "png", title: "PNG", suffix: "png", description: "Each pixel holds the id of its object" },
  { value: "overlay", title: "Overlay", suffix: "jpg", description: "The photo under its numbered objects" },
  {
    value: "json",
    title: "JSON",
    suffix: "json",
    description: "Each object's class, score, box and area, and any mask as COCO RLE",
  },
  {
    value: "polygons",
    title: "Polygons",
    suffix: "json",
    description: "JSON with each object's outlines and their holes",
  },
];
const BOX_FORMS = OBJECT_FORMS.filter(({ value }) => value === "overlay" || value === "json");
const COCO = {
  value: "coco",
  title: "COCO",
  description: "One results.json for all images, with the objects under the threshold too",
};

/** @type {Map<string, Prediction | ObjectPrediction>} */
const remembered = new Map();

/** @type {(model: Model, subject: Subject, query?: Record<string, string>, blob?: boolean) => Promise<any>} */
function ask({ id }, subject, query = {}, blob = false) {
  return "body" in subject
    ? api("POST", withQuery(`/api/models/${id}/predict`, query), subject.body, { blob })
    : api("GET", withQuery(`/api/models/${id}/predictions/${subject.id}`, query), undefined, { blob });
}

/**
 * Gives a `Prediction`, or for a model of objects an `ObjectPrediction`.
 * @type {(model: Model, subject: Subject, threshold?: number) => Promise<any>}
 */
export async function predict(model, subject, threshold) {
  if (threshold) return ask(model, subject, { threshold: `${threshold}` });
  if ("body" in subject) return ask(model, subject);
  const key = `${model.id} ${subject.id}`;
  const prediction = remembered.get(key) ?? (await ask(model, subject));
  remembered.set(key, prediction);
  if (remembered.size > REMEMBERED) remembered.delete(remembered.keys().next().value ?? "");
  return prediction;
}

/** @type {(model: Model, subject: Subject, query: Record<string, string>) => Promise<Blob>} */
export const predictFile = (model, subject, query) => ask(model, subject, query, true);

/** @param {Model} model Gives the forms in which it can answer. */
function replyForms(model) {
  if (findsObjects(model)) return model.task === "detect" ? BOX_FORMS : OBJECT_FORMS;
  return findsBoundaries(model) ? LINE_FORMS : MASK_FORMS;
}

/** @param {Model} model The same for many images. The first is the default. */
export const batchForms = (model) => [...(findsObjects(model) ? [COCO] : []), ...replyForms(model)];

/**
 * A button for each form of a prediction.
 * @param {Model} model
 * @param {Photo} photo
 * @param {(format: string) => {query?: Record<string, string>, name: string}} [details] `name` ends the file's stem.
 */
export function downloadButtons(
  model,
  photo,
  details = (format) => ({ name: format === "overlay" || format === "polygons" ? format : "masks" }),
) {
  const buttons = replyForms(model).map(({ value: format, title, suffix, description }) => {
    const download = async () => {
      const { query, name } = details(format);
      const href = URL.createObjectURL(await predictFile(model, photo, { format, ...query }));
      save(href, `${stemOf(photo.name)}-${name}.${suffix}`);
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
    return button(title, download, { kind: "small", icon: "download", "data-tip": description });
  });
  return h("div", { class: "row wrap", role: "group", "aria-label": "Download" }, buttons);
}
