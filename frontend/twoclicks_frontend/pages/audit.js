/** The audit trail, of the whole server or of one project. The address holds the filters. */

import { api } from "../lib/api.js";
import { field } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { button, linkButton, pageHeader, select, table } from "../lib/widgets.js";

/** @import { AuditEvent, Project } from "../lib/types.js" */

const PAGE = 100;
const SERVER_ACTIONS = {
  sign_in: "Sign-ins",
  sign_in_failed: "Failed sign-ins",
  sign_out: "Sign-outs",
  password: "Passwords",
  token: "API tokens",
  user: "Accounts",
  webhook: "Webhooks",
  backup: "Backups",
  restore: "Restored backups",
};
const PROJECT_ACTIONS = {
  project: "Projects",
  member: "Members and roles",
  invitation: "Invitations",
  class: "Classes",
  images: "Images",
  import: "Imports",
  export: "Exports",
  download: "Downloads",
  job: "Trainings and other jobs",
  model: "Models",
};

/** @param {import("../router.js").Visit & {project?: Project}} visit */
export async function auditPage({ project, query }) {
  const path = project ? `/projects/${project.id}/audit` : "/audit";
  const filter = serverFilter(query);
  const list = h("div", { class: "audit-trail" });
  /** @type {AuditEvent[]} */
  const events = [];

  async function loadMore() {
    const before = events.length > 0 ? `&before=${events.at(-1)?.id}` : "";
    const page = await api("GET", `/api${path}?${filter}&limit=${PAGE}${before}`);
    events.push(...page);
    more.hidden = page.length < PAGE;
    const headings = ["When", "Who", "What", ...(project ? [] : ["Project"]), "From"];
    const rows = events.map((event) => eventRow(event, !project));
    fill(list, rows.length > 0 ? table(headings, rows) : h("p", { class: "muted" }, "No event fits."));
  }
  const more = h("div", {}, button("Show older events", loadMore));
  await loadMore();

  const actions = { "": "Everything", ...PROJECT_ACTIONS, ...(!project && SERVER_ACTIONS) };
  const filters = h(
    "form",
    { class: "audit-filters", role: "search" },
    field("What", select(Object.entries(actions), { name: "action", value: query.get("action") })),
    field(
      "Who",
      h("input", { name: "user", value: query.get("user"), placeholder: "Anyone", maxlength: 100 }),
    ),
    field("First day", h("input", { name: "first", type: "date", value: query.get("first") })),
    field("Last day", h("input", { name: "last", type: "date", value: query.get("last") })),
    h("button", { class: "button", "aria-label": "Filter" }, "Filter"),
  );
  filters.addEventListener("submit", (event) => {
    event.preventDefault();
    const chosen = [...new FormData(filters)].map(([name, value]) => [name, `${value}`.trim()]);
    location.hash = `${path}?${new URLSearchParams(chosen.filter(([, value]) => value))}`;
  });
  return h(
    "div",
    { class: "screen" },
    pageHeader(
      project ? "Activity" : "Audit trail",
      "Who did what, and when. Changes to labels are in each image's history.",
      linkButton("Download CSV", `/api${path}.csv?${filter}`, { icon: "download", download: "" }),
    ),
    h("section", { class: "card stack" }, filters, list, more),
  );
}

/** @param {URLSearchParams} query Its days are those of the person's own time zone. */
function serverFilter(query) {
  /** @type {(name: string, later: number) => string | null} */
  const midnight = (name, later) => {
    const day = new Date(`${query.get(name)}T00:00`);
    day.setDate(day.getDate() + later);
    return day.toJSON();
  };
  const values = {
    action: query.get("action"),
    user: query.get("user"),
    since: midnight("first", 0),
    until: midnight("last", 1),
  };
  return new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
}

/** @type {(event: AuditEvent, withProject: boolean) => import("../lib/dom.js").Child[]} */
const eventRow = (event, withProject) => [
  h("time", { class: "nowrap", datetime: event.at }, moment(event.at)),
  event.user_name ?? h("span", { class: "muted" }, "–"),
  event.text,
  ...(withProject ? [event.project_name] : []),
  [
    h("div", {}, event.address),
    event.request_id && h("div", { class: "muted small" }, `Request ${event.request_id}`),
  ],
];
