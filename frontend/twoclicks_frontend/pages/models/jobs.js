/** Jobs: the ones under way, with their progress and log, and those that are over. */

import { api } from "../../lib/api.js";
import { openDialog } from "../../lib/dialog.js";
import { fill, h } from "../../lib/dom.js";
import { capitalised, dotted, percent, timeLeft } from "../../lib/format.js";
import { may } from "../../lib/project.js";
import { watch } from "../../lib/watch.js";
import { badge, button, notice } from "../../lib/widgets.js";

/** @import { Job, Project } from "../../lib/types.js" */

const TONES = { queued: "", running: "accent", done: "success", failed: "danger", cancelled: "" };
/** What each kind of job is called, and the section of its project that follows it. */
export const JOB_KINDS = {
  training: { name: "Training", section: "models" },
  pseudo_labels: { name: "Pseudo-labelling", section: "pseudo-labels" },
};

/**
 * Newest first.
 * @param {Project} project
 * @param {Job["kind"]} kind
 */
export async function loadJobs(project, kind) {
  /** @type {Job[]} */
  const jobs = await api("GET", `/api/projects/${project.id}/jobs`);
  return jobs.filter((job) => job.kind === kind);
}

/** @param {Job | undefined} job The newest of its kind. */
export function failureNotice(job) {
  if (job?.state !== "failed") return null;
  const text = `The last ${JOB_KINDS[job.kind].name.toLowerCase()} failed. ${job.error}`;
  return h("div", { role: "alert" }, notice("danger", text, logButton(job)));
}

/** @param {Job} job */
export const jobBadge = ({ state }) => badge(capitalised(state), TONES[state]);

/** @param {Job} job */
export const isUnderWay = ({ state }) => state === "queued" || state === "running";

/**
 * Follows a job until it ends.
 * @param {Project} project
 * @param {Job} job
 * @param {AbortSignal} signal
 * @param {(job: Job) => unknown} ended
 */
export function jobCard(project, job, signal, ended) {
  const phase = h("h2", { role: "status" });
  const detail = h("p", { class: "muted small" });
  const bar = h("progress", { "aria-label": JOB_KINDS[job.kind].name });
  const cancel = button("Cancel", async () => {
    await api("POST", `/api/jobs/${job.id}/cancel`);
    fill(cancel, "Cancelling…").disabled = true;
  });

  /** @param {Job} current */
  function draw(current) {
    const running = current.state === "running";
    phase.textContent = running ? capitalised(current.phase || "starting") : "Waiting to start";
    detail.textContent =
      current.waiting ?? dotted(running && percent(current.progress), timeLeft(current.seconds_left));
    bar.value = current.progress;
  }
  draw(job);
  watch(
    signal,
    700,
    () => api("GET", `/api/jobs/${job.id}`),
    (current) => (isUnderWay(current) ? draw(current) : ended(current)),
  );

  const title = h("div", { class: "grow" }, phase, detail);
  return h(
    "section",
    { class: "card stack job" },
    h("div", { class: "row" }, h("span", { class: "spinner" }), title, may(project, "train") && cancel),
    bar,
    logView(job, signal),
  );
}

/** @param {Job} job */
export function logButton(job) {
  const show = () => {
    const closed = new AbortController();
    const content = [job.error && h("p", { class: "error" }, job.error), logView(job, closed.signal)];
    openDialog(`${JOB_KINDS[job.kind].name} log`, content, { wide: true }).addEventListener("close", () =>
      closed.abort(),
    );
  };
  return button("Log", show, { kind: "ghost small" });
}

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
function logView(job, signal) {
  const view = h("pre", {
    class: "log",
    tabindex: 0,
    role: "log",
    "aria-label": `${JOB_KINDS[job.kind].name} log`,
    "aria-live": "off",
  });
  /** @param {{at: string, text: string}[]} lines */
  const draw = (lines) => {
    const atEnd = view.scrollTop + view.clientHeight >= view.scrollHeight - 4;
    const stamped = lines.map(({ at, text }) => `${new Date(at).toLocaleTimeString("en-GB")}  ${text}`);
    view.textContent = stamped.join("\n") || "Nothing is logged yet.";
    if (atEnd) view.scrollTop = view.scrollHeight;
  };
  watch(signal, 1000, () => api("GET", `/api/jobs/${job.id}/log`), draw);
  return view;
}
