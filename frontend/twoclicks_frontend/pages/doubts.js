/** The labels that the live model disagrees with, most doubtful first. */

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { editorLink, withQuery } from "../lib/project.js";
import { emptyState, linkButton, pageHeader, thumbnail } from "../lib/widgets.js";

const FILTER = { doubtful: "true", order: "doubt" };
const LISTED = 100;

/** @param {import("../router.js").ProjectVisit} visit */
export async function doubtsPage({ project }) {
  /** @type {{total: number, items: import("../lib/types.js").ImageRecord[]}} */
  const { total, items } = await api(
    "GET",
    withQuery(`/api/projects/${project.id}/images`, { ...FILTER, limit: `${LISTED}` }),
  );
  const rows = items.map((image) =>
    h(
      "li",
      {},
      h(
        "a",
        { href: editorLink(image, FILTER) },
        thumbnail(image.id),
        h(
          "div",
          { class: "grow" },
          h("p", {}, image.doubt_note),
          h("p", { class: "muted small truncate" }, image.name),
        ),
        icon("right"),
      ),
    ),
  );
  const nothing =
    "As you label, a model learns from your work and checks it. Images where it expects other labels appear here.";
  return h(
    "div",
    { class: "screen narrow" },
    pageHeader(
      "Doubts",
      "Labels that the model thinks are wrong, most doubtful first. It can be wrong too.",
      total > 0 &&
        linkButton(`Check ${count(total, "image")}`, editorLink(items[0], FILTER), { kind: "primary" }),
    ),
    total > 0
      ? h("ul", { class: "card doubt-list" }, rows)
      : emptyState("done", "No label is in doubt", nothing),
    total > LISTED && linkButton("Show them all in the grid", withQuery(`#/projects/${project.id}`, FILTER)),
  );
}
