/** What several screens need to know about a project. */

/** @import { ImageState, LabelClass, Project, Role } from "./types.js" */

/** @type {Record<Role, string>} In rising order. */
export const ROLES = {
  annotator: "Labels images and adds classes.",
  reviewer: "Also reviews labels, uploads, assigns and deletes images, imports, exports, and edits classes.",
  admin: "Also trains and promotes models, and manages members and the project.",
};

/** @type {Record<ImageState, {label: string, tone: string}>} */
export const STATES = {
  accepted: { label: "Accepted", tone: "success" },
  done: { label: "Done", tone: "accent" },
  returned: { label: "Returned", tone: "danger" },
  started: { label: "Started", tone: "warning" },
  skipped: { label: "Skipped", tone: "" },
  unlabelled: { label: "Unlabelled", tone: "" },
};

/** The lowest role for each action. The server has the last word; this only hides what it would refuse. */
const LOWEST_ROLE = {
  review: "reviewer",
  assign: "reviewer",
  upload: "reviewer",
  export: "reviewer",
  predictMany: "reviewer",
  deleteImages: "reviewer",
  editClasses: "reviewer",
  train: "admin",
  manage: "admin",
};
/** @typedef {keyof typeof LOWEST_ROLE} Action */

/**
 * @param {{role: Role}} project
 * @param {Action} action
 */
export function may({ role }, action) {
  const ranks = Object.keys(ROLES);
  return ranks.indexOf(role) >= ranks.indexOf(LOWEST_ROLE[action]);
}

/** @param {Project} project */
export const activeClasses = (project) => project.classes.filter(({ archived }) => !archived);

/** @param {LabelClass[]} classes Gives them with each part right after its object, where that is among them. */
export function withPartsBelow(classes) {
  const ids = new Set(classes.map(({ id }) => id));
  const byWhole = Map.groupBy(classes, ({ part_of: whole }) =>
    whole !== null && ids.has(whole) ? whole : null,
  );
  return (byWhole.get(null) ?? []).flatMap((one) => [one, ...(byWhole.get(one.id) ?? [])]);
}

/** @type {WeakMap<LabelClass[], Map<number, LabelClass>>} The editor asks for each shape in each frame. */
const classIndexes = new WeakMap();

/**
 * Follows merges. A class that someone has only just added is grey until the next refresh.
 * @param {{classes: LabelClass[]}} project
 * @param {number} id
 * @returns {Omit<LabelClass, "merged_into_id" | "part_of">}
 */
export function classOf({ classes }, id) {
  if (!classIndexes.has(classes)) classIndexes.set(classes, new Map(classes.map((one) => [one.id, one])));
  const found = classIndexes.get(classes)?.get(id);
  if (found?.merged_into_id) return classOf({ classes }, found.merged_into_id);
  return found ?? { id, name: "New class", color: "#8b8d98", archived: false };
}

/** @type {(project: Project, id: number) => {name: string, color: string}} A model still tells merged classes apart. */
export function trainedClassOf(project, id) {
  const now = classOf(project, id);
  const merged = now.id !== id && project.classes.find((one) => one.id === id);
  return merged ? { ...now, name: `${merged.name} (now ${now.name})` } : now;
}

/** @param {Partial<Record<ImageState, number>>} states */
export const finishedCount = ({ done = 0, accepted = 0 }) => done + accepted;

/**
 * @param {{id: number, project_id: number}} image
 * @param {URLSearchParams | Record<string, string>} [query] What the editor steps through.
 */
export const editorLink = (image, query = {}) =>
  withQuery(`#/projects/${image.project_id}/images/${image.id}`, query);

/** @type {(path: string, query: URLSearchParams | Record<string, string>) => string} */
export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`.replace(/\?$/, "");
