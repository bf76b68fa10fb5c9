/** What several screens need to know about a project. */

/** @import { ImageState, Project, Role } from "./types.js" */

/** @type {Record<Role, string>} In rising order. */
export const ROLES = {
  annotator: "Labels images and adds classes.",
  reviewer: "Also reviews labels, uploads, assigns and deletes images, and edits classes.",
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
  deleteImages: "reviewer",
  editClasses: "reviewer",
  train: "admin",
  manage: "admin",
};

/**
 * @param {Project} project
 * @param {keyof typeof LOWEST_ROLE} action
 */
export function may({ role }, action) {
  const ranks = Object.keys(ROLES);
  return ranks.indexOf(role) >= ranks.indexOf(LOWEST_ROLE[action]);
}

/** @param {Project} project */
export const activeClasses = (project) => project.classes.filter(({ archived }) => !archived);

/** @type {(project: Project, id: number) => {name: string, color: string}} */
export const classOf = (project, id) =>
  project.classes.find((candidate) => candidate.id === id) ?? { name: "New class", color: "#8a8c96" };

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
