import { api } from "../lib/api.js";
import { ask, field, openDialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { toast } from "../lib/toast.js";
import { watch } from "../lib/watch.js";
import { badge, button, card, copyable, emptyState, pageHeader, select, table } from "../lib/widgets.js";

/** @import { Delivery, Project, Webhook } from "../lib/types.js" */

/** @param {import("../router.js").Visit} visit */
export async function webhooksPage({ signal }) {
  const load = () => api("GET", "/api/webhooks");
  const list = h("div");

  /** @param {Webhook[]} webhooks */
  function draw(webhooks) {
    const focused = list.contains(document.activeElement) && document.activeElement?.ariaLabel;
    const rows = webhooks.map((webhook) => webhookRow(webhook, () => refresh()));
    fill(
      list,
      rows.length > 0
        ? card(count(rows.length, "webhook"), null, table(["Address", "Project", "Last delivery", ""], rows))
        : emptyState("link", "No webhooks yet", "Add one to start your own script when a job ends."),
    );
    [...list.querySelectorAll("button")].find((one) => one.ariaLabel === focused)?.focus();
  }
  draw(await load());
  const refresh = watch(signal, 3000, load, draw);
  return h(
    "div",
    { class: "screen webhooks" },
    pageHeader(
      "Webhooks",
      "Each address gets a signed message when a job is done, fails or is cancelled.",
      button("Add webhook", () => add(refresh), { kind: "primary", icon: "plus" }),
    ),
    list,
  );
}

/**
 * @param {Webhook} webhook
 * @param {() => Promise<void>} refresh
 */
function webhookRow({ id, url, project_name: projectName, last_delivery: last }, refresh) {
  const path = `/api/webhooks/${id}`;
  async function test() {
    /** @type {Delivery} */
    const { delivered, outcome } = await api("POST", `${path}/test`);
    toast(`${delivered ? "The test arrived." : "The test failed."} ${outcome}`);
    await refresh();
  }
  const remove = () =>
    ask("Delete this webhook?", h("p", {}, `${url} gets no more messages, not even those that wait.`), {
      action: "Delete",
      danger: true,
      submit: () => api("DELETE", path).then(refresh),
    });
  /** @type {(label: string, act: () => unknown) => HTMLElement} */
  const action = (label, act) =>
    button(label, act, { kind: "ghost small", "aria-label": `${label}: webhook ${id}, ${url}` });
  return [
    url,
    projectName ?? h("span", { class: "muted" }, "All projects"),
    last ? deliveryState(last) : h("span", { class: "muted" }, "None yet"),
    [action("Test", test), action("Deliveries", () => showDeliveries(path)), action("Delete", remove)],
  ];
}

/** @param {Delivery} delivery */
function deliveryState({ delivered, outcome, due_at: dueAt }) {
  const failure = dueAt ? badge("Will try again", "warning") : badge("Failed", "danger");
  const state = delivered ? badge("Delivered", "success") : outcome ? failure : badge("Waiting");
  const detail = outcome && dueAt ? `${outcome} Next try: ${moment(dueAt)}.` : outcome;
  return h("div", { class: "row wrap" }, state, h("span", { class: "muted small" }, detail));
}

/** @param {string} path */
async function showDeliveries(path) {
  /** @type {Delivery[]} */
  const deliveries = await api("GET", `${path}/deliveries`);
  const rows = deliveries.map((one) => [
    h("span", { class: "nowrap" }, moment(one.created_at)),
    one.job_id === null ? "Test" : `Job ${one.job_id} ${one.type.replace("job.", "")}`,
    one.attempts,
    deliveryState(one),
  ]);
  const content =
    rows.length > 0
      ? table(["When", "Message", "Tries", "State"], rows)
      : h("p", { class: "muted" }, "Nothing has been sent yet.");
  openDialog("Latest deliveries", content, { wide: true });
}

/** @param {() => Promise<void>} refresh */
async function add(refresh) {
  /** @type {Project[]} */
  const projects = await api("GET", "/api/projects");
  const address = h("input", { name: "url", type: "url", required: true, placeholder: "https://" });
  const choices = projects.map(({ id, name }) => /** @type {const} */ ([id, name]));
  const scope = select([["", "All projects"], ...choices], { name: "project" });
  return ask("Add a webhook", [field("Address", address), field("Jobs of", scope)], {
    action: "Add",
    async submit({ url, project }) {
      const { secret } = await api("POST", "/api/webhooks", { url, project_id: Number(project) || null });
      const text = "Your receiver checks each message's signature with this. It is not shown again.";
      openDialog("Signing secret", [h("p", { class: "muted" }, text), copyable(secret, "secret")]);
      await refresh();
    },
  });
}
