/** What sets the models of one task apart from those of another. */

/** @import { Model, Recipe } from "./types.js" */

/** @param {{task: string}} model Gives whether it predicts lines, where others predict masks. */
export const findsBoundaries = ({ task }) => task === "boundary" || task === "edges";

/** @param {{task: string}} model Gives whether it predicts a list of separate objects. */
export const findsObjects = ({ task }) => ["instance", "detect", "parts"].includes(task);

/** @param {{task: string}} model Gives what it draws over an image, in a word. */
export const outputName = (model) =>
  findsBoundaries(model) ? "lines" : findsObjects(model) ? "objects" : "masks";

/** @param {Recipe} recipe Such as "edges, fast, auto, forest". */
export const recipeText = ({ task, preset, method, detector, dense_crf }) =>
  [task, preset, method, detector, dense_crf && "DenseCRF"].filter(Boolean).join(", ");

/** The range of a slider that cuts the strengths of boundaries, or the scores of objects. */
export const THRESHOLDS = { min: 0.01, max: 0.99, step: 0.01 };

/** @param {Model} model */
export const defaultThreshold = ({ report }) => report.threshold ?? 0.5;

/**
 * The query that asks a boundary model for one format.
 * @param {string} format
 * @param {number | null} classId null for all classes together
 */
export const lineQuery = (format, classId) => ({
  format,
  ...(classId !== null && { class_id: `${classId}` }),
});
