/** Gets one image's labels to the server, whatever happens in between. It outlives the editor until it has. */

import { ApiError, api } from "../lib/api.js";
import { editorLink } from "../lib/project.js";
import { toast } from "../lib/toast.js";
import { draftKey, dropDraft, isOvertaken, listDrafts, storeDraft } from "./draft-store.js";
import { fingerprint, NO_LABELS } from "./labels.js";

/** @import { Draft } from "./draft-store.js" */
/** @import { Labels, SavedLabels } from "./labels.js" */

const DEBOUNCE_MS = 120;
const RETRY_MS = 2000;
const TIMEOUT_MS = 30_000;
const VERSIONS_KEPT = 200;

/** @type {Set<Saver>} */
export const unfinished = new Set();

addEventListener("beforeunload", (event) => {
  if ([...unfinished].some((saver) => !saver.stored)) event.preventDefault();
});

export class Saver {
  /** The newest version, sent or not. */
  labels = NO_LABELS;
  revision = -1;
  /** @type {"saved" | "saving" | "offline" | "refused" | "conflict"} */
  state = "saved";
  problem = "";
  /** Whether the browser holds the draft. */
  stored = true;
  /** @type {{current: SavedLabels, saved_by: string | null} | null} */
  conflict = null;
  /** Labelling time that the server has not heard of. */
  seconds = 0;
  /** @type {(() => void) | null} Set while the image is open. */
  onChange = null;
  /** @type {Draft | null} */
  #draft = null;
  /** @type {Promise<void> | null} */
  #sending = null;
  #timer = 0;
  /** @type {(() => void)[]} */
  #awaitingSave = [];

  /**
   * The saver that is still at work on this image, or one that takes up a draft left for it.
   * @param {number} userId
   * @param {Draft["image"]} image
   */
  static for(userId, image) {
    const working = [...unfinished].find((saver) => saver.userId === userId && saver.image.id === image.id);
    const isOurs = (/** @type {Draft} */ draft) =>
      draft.image.id === image.id && draft.image.name === image.name;
    return working ?? new Saver(userId, image, listDrafts(userId).find(isOurs));
  }

  /**
   * @param {number} userId
   * @param {Draft["image"]} image
   * @param {Draft} [draft]
   */
  constructor(userId, { id, project_id, name }, draft) {
    this.userId = userId;
    this.image = { id, project_id, name };
    if (!draft) return;
    ({ labels: this.labels, revision: this.revision } = draft);
    this.#queue(draft);
  }

  /** @param {SavedLabels} saved Taken if it is newer and nothing is waiting to be sent. Gives whether it was. */
  adopt(saved) {
    if (this.#draft || saved.revision <= this.revision) return false;
    this.#take(saved);
    return true;
  }

  /** @param {Labels} labels */
  save(labels) {
    const previous = this.#draft;
    const key = draftKey(this.userId, this.image.id);
    const versions = [...(previous?.versions ?? []), fingerprint(labels)].slice(-VERSIONS_KEPT);
    const draft = {
      key,
      image: this.image,
      revision: this.revision,
      labels,
      versions,
      inHistory: false,
      at: Date.now(),
    };
    this.labels = labels;
    this.stored = storeDraft(draft);
    if (previous && previous.key !== key && this.stored) dropDraft(previous);
    this.#queue(draft);
  }

  /** Sends now. Gives whether the server has everything. */
  async flush() {
    clearTimeout(this.#timer);
    this.#sending ??= this.#send().finally(() => (this.#sending = null));
    await this.#sending;
    return this.state === "saved";
  }

  /** Sends now, and settles once the server has everything, however many tries that takes. */
  async saved() {
    if (!(await this.flush())) await new Promise((resolve) => this.#awaitingSave.push(() => resolve(null)));
  }

  /** @param {Labels | null} labels What to make current after a conflict; null leaves the other version. */
  async resolve(labels) {
    if (!this.conflict || !this.#draft) return;
    const { current } = this.conflict;
    if (!labels) await this.#keepInHistory(this.#draft);
    this.conflict = null;
    if (labels) {
      this.revision = current.revision;
      this.save(labels);
    } else {
      this.#finish(this.#draft);
      this.#take(current);
    }
  }

  /** @param {SavedLabels} saved */
  #take({ revision, ...labels }) {
    this.labels = labels;
    this.revision = revision;
  }

  /** @param {Draft} draft */
  #queue(draft) {
    this.#draft = draft;
    unfinished.add(this);
    if (this.conflict) return;
    this.#later(DEBOUNCE_MS);
    this.#report(this.state === "offline" ? "offline" : "saving");
  }

  async #send() {
    while (this.#draft && !this.conflict) {
      const draft = this.#draft;
      const seconds = this.seconds;
      this.seconds = 0;
      try {
        const path = `/api/images/${this.image.id}/labels?seconds=${seconds.toFixed(1)}`;
        const body = { ...draft.labels, revision: this.revision };
        const saved = await api("PUT", path, body, { signal: AbortSignal.timeout(TIMEOUT_MS) });
        this.#acknowledge(saved.revision, draft === this.#draft);
      } catch (error) {
        if (error instanceof ApiError && error.body?.current) await this.#meet(error.body);
        else {
          this.seconds += seconds;
          return this.#fail(error, draft);
        }
      }
    }
  }

  /**
   * @param {number} revision
   * @param {boolean} isNewest whether that revision holds the newest version
   */
  #acknowledge(revision, isNewest) {
    if (!this.#draft) return;
    this.revision = this.#draft.revision = revision;
    if (isNewest) return this.#finish(this.#draft);
    this.stored = storeDraft(this.#draft);
    this.#report("saving");
  }

  /** @param {Draft} draft */
  #finish(draft) {
    dropDraft(draft);
    this.#draft = null;
    this.stored = true;
    unfinished.delete(this);
    this.#report("saved");
    for (const resume of this.#awaitingSave.splice(0)) resume();
  }

  /** @param {NonNullable<Saver["conflict"]>} conflict */
  async #meet(conflict) {
    const draft = /** @type {Draft} */ (this.#draft);
    // One of our own versions is current: its reply was lost, or another tab sent it for us.
    const version = draft.versions.lastIndexOf(fingerprint(conflict.current));
    if (version >= 0)
      return this.#acknowledge(conflict.current.revision, version === draft.versions.length - 1);
    this.conflict = conflict;
    // If this fails the draft stays, and it is tried again before the draft is given up.
    await this.#keepInHistory(draft).catch(() => {});
    this.#report("conflict");
    this.#tell(
      `Someone else saved ${this.image.name} while you were working on it. Choose which labels to keep.`,
    );
  }

  /** @param {Draft} draft */
  async #keepInHistory(draft) {
    if (draft.inHistory) return;
    await api("POST", `/api/images/${this.image.id}/history`, { ...draft.labels, revision: draft.revision });
    draft.inHistory = true;
    if (draft === this.#draft && !isOvertaken(draft)) storeDraft(draft);
  }

  /**
   * @param {unknown} error
   * @param {Draft} draft the one that was sent
   */
  #fail(error, draft) {
    const refused =
      error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;
    if (!refused || draft !== this.#draft) this.#later(RETRY_MS);
    this.problem =
      error instanceof ApiError && error.status ? error.message : "The server cannot be reached.";
    this.#report(refused ? "refused" : "offline");
    if (refused) this.#tell(`Your changes to ${this.image.name} are not saved. ${this.problem}`);
  }

  /** @param {string} message Shown when the image is not open to show it. */
  #tell(message) {
    const run = () => (location.hash = editorLink(this.image));
    if (!this.onChange) toast(message, { error: true, action: { label: "Open", run } });
  }

  /** @param {number} delay */
  #later(delay) {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => this.flush(), delay);
  }

  /** @param {Saver["state"]} state */
  #report(state) {
    this.state = state;
    this.onChange?.();
  }
}
