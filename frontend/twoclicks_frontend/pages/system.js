import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalised, count, dotted, moment, number, percent } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { badge, card, notice, pageHeader, table } from "../lib/widgets.js";
import { accountsCard } from "./accounts-card.js";
import { JOB_KINDS, jobBadge, jobLink } from "./jobs.js";

/** @import { Project, System, WorkerRecord } from "../lib/types.js" */
/** @import { Account } from "./accounts-card.js" */

const JOBS_SHOWN = 15;
/** @type {Record<string, string>} */
const QUEUE_WORK = {
  interactive: "Masks for boxes, and predictions",
  background: "Preparing images, and the live model",
  long: "Training, imports and exports",
};

/** @param {import("../router.js").Visit} visit */
export async function systemPage({ user, signal, reload }) {
  const load = () => api("GET", "/api/system");
  /** @type {[System, Account[], Project[]]} */
  const [first, users, projects] = await Promise.all([
    load(),
    api("GET", "/api/users"),
    api("GET", "/api/projects"),
  ]);
  const workers = h("div", { class: "worker-list", tabindex: 0, role: "group", "aria-label": "Workers" });
  const workerCount = h("span", { class: "muted" });
  const [queues, jobs] = [h("div", { class: "stack" }), h("div")];

  /** @param {System} system */
  function draw(system) {
    const alive = system.workers.filter((one) => one.alive);
    const stopped = system.workers.length - alive.length;
    const machines = new Set(alive.map(machineOf)).size;
    const running = alive.length > 0 && `${number(alive.length)} running on ${count(machines, "machine")}`;
    fill(workerCount, dotted(running, stopped > 0 && `${number(stopped)} stopped`));
    const workerRows = system.workers.toSorted(troubleFirst).map(workerRow);
    fill(
      workers,
      workerRows.length > 0
        ? table(["Machine", "Queue", "Device", "State"], workerRows)
        : notice("warning", "No worker has reported. They start with twoclicks serve or twoclicks worker."),
    );
    const queueRows = system.queues.map(({ name, waiting }) => [
      capitalised(name),
      QUEUE_WORK[name],
      number(alive.filter((one) => one.queues.includes(name)).length),
      waiting === null ? "–" : number(waiting),
    ]);
    fill(
      queues,
      system.broker_problem && notice("danger", system.broker_problem),
      table(["Queue", "Work", "Workers", "Waiting"], queueRows),
    );
    const jobRows = system.jobs
      .slice(0, JOBS_SHOWN)
      .map((job) => [
        h(
          "a",
          { href: jobLink(job) },
          projects.find(({ id }) => id === job.project_id)?.name ??
            (job.kind === "restore" ? "From an archive" : "Deleted project"),
        ),
        dotted(JOB_KINDS[job.kind].name, `job ${job.id}`),
        jobBadge(job),
        job.state === "running" ? dotted(job.phase, percent(job.progress)) : (job.error ?? job.waiting),
        h("span", { class: "nowrap" }, moment(job.created_at)),
      ]);
    fill(
      jobs,
      jobRows.length > 0
        ? table(["Project", "Job", "State", "Detail", "Started"], jobRows)
        : h("p", { class: "muted" }, "No job has run yet."),
    );
  }
  draw(first);
  // A worker's heartbeat alone is no reason to draw again.
  /** @param {System} system */
  const steady = (system) => ({
    ...system,
    workers: system.workers.map((one) => (one.alive ? { ...one, seen_at: "" } : one)),
  });
  watch(signal, 3000, () => load().then(steady), draw);

  return h(
    "div",
    { class: "screen" },
    pageHeader("System", `twoclicks ${first.version}`),
    card("Workers", workerCount, workers),
    card("Queues", null, queues),
    card("Latest jobs", null, jobs),
    accountsCard(users, user, reload),
  );
}

/** @param {WorkerRecord} worker Its name is QUEUE@HOST.FOLDER.NUMBER. */
const machineOf = ({ name }) => name.replace(/^[^@]*@|\.\w+\.\d+$/g, "");

/** @type {(one: WorkerRecord, other: WorkerRecord) => number} */
function troubleFirst(one, other) {
  /** @param {WorkerRecord} worker */
  const rank = ({ alive, problem }) => (alive ? (problem ? 0 : 2) : 1);
  return rank(one) - rank(other) || machineOf(one).localeCompare(machineOf(other), "en", { numeric: true });
}

/** @param {WorkerRecord} worker */
function workerRow(worker) {
  const { name, queues, device, note, problem, alive, job_id: jobId, seen_at: seenAt } = worker;
  const state = alive
    ? badge(problem ? "Problem" : "Running", problem ? "danger" : "success")
    : badge("Stopped", "danger");
  const detail = alive ? (problem ?? note ?? (jobId && `Job ${jobId}`)) : `Last seen ${moment(seenAt)}`;
  return [
    h("span", { title: name }, machineOf(worker)),
    queues.join(", "),
    device || "–",
    h("span", { class: "row" }, state, h("span", { class: "muted" }, detail)),
  ];
}
