/** Labels that the server has not acknowledged. Local storage writes at once, so a closed tab loses nothing. */

/**
 * @typedef {object} Draft
 * @property {string} key Each tab has its own, so that two tabs never write over each other.
 * @property {{id: number, project_id: number, name: string}} image
 * @property {number} revision The one that the edits were based on.
 * @property {import("./labels.js").Labels} labels
 * @property {string[]} versions Fingerprints of the versions since `revision`, any of which may have reached the server.
 * @property {boolean} inHistory Whether it lost a conflict and is kept in the image's history.
 * @property {number} at
 */

const TAB = Math.random().toString(36).slice(2);

/** @param {number} userId */
const prefix = (userId) => `twoclicks.draft.${userId}.`;

/** @type {(userId: number, imageId: number) => string} */
export const draftKey = (userId, imageId) => `${prefix(userId)}${imageId}.${TAB}`;

/** @type {(key: string) => Draft | null} */
const read = (key) => JSON.parse(localStorage.getItem(key) ?? "null");

/** @param {number} userId Gives this person's drafts from every tab, newest first. */
export function listDrafts(userId) {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(prefix(userId)))
    .flatMap((key) => read(key) ?? [])
    .sort((a, b) => b.at - a.at);
}

/** @param {Draft} draft Gives false if the browser has no room for it. */
export function storeDraft(draft) {
  try {
    localStorage.setItem(draft.key, JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}

/** @param {Draft} draft One taken up from another tab. Gives whether that tab has written a newer one since. */
export const isOvertaken = ({ key, at }) => (read(key)?.at ?? 0) > at;

/** @param {Draft} draft */
export function dropDraft(draft) {
  if (!isOvertaken(draft)) localStorage.removeItem(draft.key);
}
