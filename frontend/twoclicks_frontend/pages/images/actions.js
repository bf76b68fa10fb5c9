/** The ways into the work, at the top of the grid: upload, review, and label from the queue. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { editorLink } from "../../lib/project.js";
import { toast } from "../../lib/toast.js";
import { button } from "../../lib/widgets.js";

/** @import { Project } from "../../lib/types.js" */
/** @import { Look } from "../../lib/widgets.js" */

/**
 * @param {{id: number}} project
 * @param {string} order `useful` or `name`
 */
export async function startLabelling(project, order) {
  const { images } = await api("POST", `/api/projects/${project.id}/queue/next`, {
    order,
    count: 1,
    exclude: [],
  });
  if (images.length > 0) location.hash = editorLink(images[0], { queue: order });
  else toast("The queue is empty: every image is done, skipped or with someone else.");
}

/** @param {Project} project */
export async function startReview(project) {
  const { items } = await api("GET", `/api/projects/${project.id}/images?state=done&limit=1`);
  if (items.length > 0) location.hash = editorLink(items[0], { state: "done" });
  else toast("Nothing is waiting for review.");
}

/** @param {Project} project */
export function labelButton(project) {
  const orders = menuButton(
    null,
    { kind: "primary square", icon: "down", "aria-label": "Choose the order" },
    [
      [
        "Most useful first",
        "Images that the model is unsure of, and unlike those labelled.",
        () => startLabelling(project, "useful"),
      ],
      ["By name", "In the order of the files.", () => startLabelling(project, "name")],
    ],
  );
  const start = button("Start labelling", () => startLabelling(project, "useful"), {
    kind: "primary",
    icon: "box",
  });
  return h("div", { class: "split-button" }, start, orders);
}

/**
 * @param {string | null} label
 * @param {Look} look
 * @param {[title: string, text: string, act: () => unknown][]} choices
 */
export function menuButton(label, look, choices) {
  const items = choices.map(([title, text, act]) =>
    h(
      "button",
      { onclick: () => [menu.hidePopover(), act()] },
      h("strong", {}, title),
      h("span", { class: "muted small" }, text),
    ),
  );
  /** @type {HTMLElement} */
  const menu = h("div", { class: "menu", popover: true }, items);
  const place = () => {
    const { right, bottom } = opener.getBoundingClientRect();
    Object.assign(menu.style, { top: `${bottom + 6}px`, right: `${innerWidth - right}px` });
  };
  /** @type {HTMLButtonElement} */
  const opener = button(label, place, look);
  opener.popoverTargetElement = menu;
  return h("span", { class: "contents" }, opener, menu);
}
