import { api } from "../lib/api.js";
import { ask, field } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { activeClasses, classOf, may, withPartsBelow } from "../lib/project.js";
import { toast } from "../lib/toast.js";
import { button, card, className, emptyState, pageHeader, select, table } from "../lib/widgets.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Dashboard, LabelClass, Project } from "../lib/types.js" */
/** @import { ProjectVisit } from "../router.js" */

const SEARCH_FROM = 10;

/** @param {string} hint */
export const classNamesField = (hint, { required = true } = {}) =>
  field(
    "Classes",
    h("textarea", { name: "classes", rows: 4, required, placeholder: "car\nbicycle\nperson" }),
    hint,
  );

/** @param {string} text */
export const splitClassNames = (text) =>
  [...new Set(text.split(/[\n,]/).map((name) => name.trim()))].filter(Boolean);

/** @param {ProjectVisit} visit */
export async function classesPage(visit) {
  const { project, query } = visit;
  /** @type {Dashboard} */
  const dashboard = await api("GET", `/api/projects/${project.id}/dashboard`);
  const imageCounts = new Map(dashboard.classes.map((use) => [use.class_id, use.images]));
  const active = withPartsBelow(activeClasses(project));
  const archived = project.classes.filter((labelClass) => labelClass.archived);
  const add = button("Add classes", () => addClasses(visit), { kind: "primary", icon: "plus" });

  const list = table(
    ["Class", "Images", ""],
    active.map((labelClass) => activeRow(visit, labelClass, imageCounts.get(labelClass.id) ?? 0)),
  );
  const search = h("input", {
    type: "search",
    "aria-label": "Find a class",
    placeholder: "Find a class",
    value: query.get("name"),
  });
  const narrow = () =>
    active.forEach(({ name }, row) => {
      list.tBodies[0].rows[row].hidden = !name.toLowerCase().includes(search.value.toLowerCase());
    });
  search.addEventListener("input", () => {
    history.replaceState(
      null,
      "",
      `#/projects/${project.id}/classes?name=${encodeURIComponent(search.value)}`,
    );
    narrow();
  });
  narrow();

  const searchable = active.length >= SEARCH_FROM || search.value !== "";
  return h(
    "div",
    { class: "screen narrow" },
    pageHeader("Classes", "Change them while people work: no label is lost or renumbered.", add),
    active.length > 0
      ? card(count(active.length, "class", "classes"), searchable && search, list)
      : emptyState("tag", "No classes yet", "Add a class for each kind of thing that the model should find."),
    archived.length > 0 &&
      card(
        "Archived and merged",
        null,
        table(
          ["Class", "Its labels", ""],
          archived.map((old) => archivedRow(visit, old)),
        ),
      ),
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {LabelClass} labelClass
 * @param {number} images
 */
function activeRow(visit, labelClass, images) {
  const { project } = visit;
  const { id, name, color } = labelClass;
  const link = h("a", { href: `#/projects/${project.id}?class_id=${id}`, class: "quiet" }, number(images));
  const whole = labelClass.part_of === null ? null : classOf(project, labelClass.part_of);
  /** @param {Child[]} content */
  const title = (...content) =>
    h(
      "span",
      { class: "row class-title", "data-part": whole !== null && !whole.archived },
      ...content,
      whole && h("span", { class: "muted small" }, `part of ${whole.name}`),
    );
  if (!may(project, "editClasses")) return [title(className(labelClass)), link, null];

  const colorInput = h("input", { type: "color", value: color, "aria-label": `Colour of ${name}` });
  colorInput.addEventListener("change", () => change(visit, id, { color: colorInput.value }));
  const rename = () =>
    ask(`Rename ${name}`, field("Name", h("input", { name: "name", value: name, required: true })), {
      action: "Rename",
      submit: (values) => change(visit, id, values),
    });
  const archive = async () => {
    await change(visit, id, { archived: true });
    const undo = { label: "Undo", run: () => change(visit, id, { archived: false }) };
    toast(`Archived ${name}. Its labels are kept.`, { action: undo });
  };
  /** @type {(label: string, act: () => unknown) => HTMLElement} */
  const action = (label, act) =>
    button(label, act, { kind: "ghost small", "aria-label": `${label} ${name}` });
  return [
    title(colorInput, name),
    link,
    [
      wholesFor(project, labelClass).length > 0 &&
        button("Part of", () => choosePartOf(visit, labelClass), {
          kind: "ghost small",
          "aria-label": `Make ${name} a part of a class`,
        }),
      action("Rename", rename),
      activeClasses(project).length > 1 && action("Merge", () => merge(visit, labelClass)),
      action("Archive", archive),
    ],
  ];
}

/**
 * @param {ProjectVisit} visit
 * @param {LabelClass} labelClass
 */
function archivedRow(visit, labelClass) {
  const { id, name, merged_into_id: heir } = labelClass;
  const look = { kind: "ghost small", "aria-label": `Restore ${name}` };
  return [
    className(labelClass),
    heir === null ? "Kept, but not trained on" : `Merged into ${classOf(visit.project, heir).name}`,
    heir === null &&
      may(visit.project, "editClasses") &&
      button("Restore", () => change(visit, id, { archived: false }), look),
  ];
}

/** @type {(visit: ProjectVisit, id: number, changes: Partial<LabelClass>) => Promise<void>} */
const change = ({ reload }, id, changes) => api("PATCH", `/api/classes/${id}`, changes).then(reload);

/** @param {ProjectVisit} visit */
async function addClasses({ project, reload }) {
  const added = new Set();
  const hint =
    "One a line, or with commas between. Images that are already done say nothing about a new class.";
  await ask("Add classes", classNamesField(hint), {
    action: "Add",
    async submit({ classes }) {
      // After one name is refused, a second try skips those that went in.
      for (const name of splitClassNames(classes)) {
        if (!added.has(name)) await api("POST", `/api/projects/${project.id}/classes`, { name });
        added.add(name);
      }
    },
  });
  if (added.size > 0) await reload();
}

/**
 * The classes that it can be a part of. A part has no parts.
 * @param {Project} project
 * @param {LabelClass} part
 */
function wholesFor({ classes }, { id, part_of: current }) {
  if (classes.some((other) => other.part_of === id)) return [];
  return classes.filter(
    (other) => other.id === current || (other.id !== id && !other.archived && other.part_of === null),
  );
}

/**
 * @param {ProjectVisit} visit
 * @param {LabelClass} part
 */
function choosePartOf(visit, part) {
  const wholes = wholesFor(visit.project, part).map(({ id, name }) => /** @type {const} */ ([id, name]));
  const choice = select([["", "No other class"], ...wholes], { name: "whole", value: part.part_of });
  const hint = "Such as a wheel of a car. Draw a part like any object: a model of parts finds whose it is.";
  return ask(`Make ${part.name} a part`, field("Part of", choice, hint), {
    action: "Save",
    submit: ({ whole }) => change(visit, part.id, { part_of: whole ? Number(whole) : null }),
  });
}

/**
 * @param {ProjectVisit} visit
 * @param {LabelClass} source
 */
function merge({ project, reload }, source) {
  const others = activeClasses(project).filter(({ id }) => id !== source.id);
  const target = select(
    others.map(({ id, name }) => [id, name]),
    { name: "into" },
  );
  const hint = `Every label of ${source.name} becomes a label of this class. This cannot be undone.`;
  return ask(`Merge ${source.name}`, field("Into", target, hint), {
    action: "Merge",
    submit: ({ into }) => api("POST", `/api/classes/${source.id}/merge`, { into: Number(into) }).then(reload),
  });
}
