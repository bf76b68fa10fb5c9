/** The classes: choose, find, add, hide and tag. */

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { may } from "../../lib/project.js";
import { swatch } from "../../lib/widgets.js";
import { editorIcon } from "../icons.js";
import { chooseClass, toggleTag } from "../objects.js";
import { live, rowButton, section } from "./controls.js";

/** @import { LabelClass } from "../../lib/types.js" */

/** @param {import("../workspace.js").Workspace} workspace */
export function classPanel(workspace) {
  const search = h("input", {
    id: "editor-class-search",
    placeholder: "Find or add a class",
    "aria-label": "Find or add a class",
    autocomplete: "off",
    maxlength: 100,
  });
  let highlighted = 0;
  const typed = () => search.value.trim();
  const matches = () => workspace.classes.matching(typed());
  const isNew = () => typed() && !matches().some(({ name }) => name.toLowerCase() === typed().toLowerCase());

  function close() {
    search.value = "";
    highlighted = 0;
    if (document.activeElement === search) workspace.canvas.focus({ focusVisible: false });
    workspace.changed();
  }

  /** @param {LabelClass} [existing] The typed name is added if there is none. */
  async function choose(existing) {
    const name = typed();
    const { sheet } = workspace;
    const chosen = existing ?? (await api("POST", `/api/projects/${workspace.project.id}/classes`, { name }));
    if (!existing) await workspace.refreshProject();
    close();
    // Choosing can tag or relabel, which was not meant for an image that has opened since.
    if (workspace.sheet === sheet) chooseClass(workspace, chosen.id);
  }

  search.addEventListener("input", () => {
    highlighted = 0;
    workspace.changed();
  });
  search.addEventListener("keydown", (event) => {
    const count = matches().length + (isNew() ? 1 : 0);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    else if (event.key === "Enter" && count && !event.isComposing) choose(matches()[highlighted]);
    else if (step && count) highlighted = (highlighted + step + count) % count;
    else return;
    event.preventDefault();
    workspace.changed();
  });
  for (const type of ["focus", "blur"]) search.addEventListener(type, workspace.changed);

  /** @type {(one: LabelClass, index: number) => HTMLElement} */
  const row = ({ id, name, color, part_of: partOf }, index) => {
    const { classes, sheet } = workspace;
    const key = classes.active.findIndex((one) => one.id === id) + 1;
    const hidden = workspace.hiddenClasses.has(id);
    const tagged = sheet.labels.tags.some((tag) => classes.get(tag).id === id);
    const whole = partOf === null ? null : classes.get(partOf);
    const below = whole !== null && !whole.archived && !typed();
    return h(
      "li",
      {
        class: "editor-row",
        "data-current": id === workspace.classId,
        "data-hidden": hidden,
        "data-part": below,
      },
      h(
        "button",
        {
          class: "editor-pick",
          "data-id": `pick-${id}`,
          "aria-pressed": id === workspace.classId,
          "aria-description": whole && `Part of ${whole.name}`,
          onclick: () => choose(matches()[index]),
        },
        swatch(color),
        h("span", { class: "truncate" }, name),
      ),
      rowButton("tag", `Tag the image as ${name}`, {
        "data-id": `tag-${id}`,
        "aria-pressed": tagged,
        onclick: () => toggleTag(workspace, id),
      }),
      rowButton(hidden ? "eyeOff" : "eye", `Hide ${name}`, {
        "data-id": `hide-${id}`,
        "aria-pressed": hidden,
        onclick: () => workspace.toggleHidden(id),
      }),
      key <= 9 ? h("kbd", {}, key) : h("span", { class: "editor-no-key" }),
    );
  };
  const addRow = () =>
    h(
      "li",
      { class: "editor-row" },
      h(
        "button",
        { class: "editor-pick", onclick: () => choose() },
        editorIcon("plus"),
        h("span", { class: "truncate" }, `Add “${typed()}”`),
      ),
    );
  const empty = () =>
    !typed() && !matches().length && h("li", { class: "editor-empty" }, "Type the name of the first class.");
  const inputs = () => [
    workspace.classes,
    workspace.classId,
    workspace.hiddenClasses,
    `${workspace.sheet.labels.tags}`,
    typed(),
  ];
  const list = live(workspace, h("ul", { class: "editor-list" }), inputs, () => [
    matches().map(row),
    isNew() && addRow(),
    empty(),
  ]);
  workspace.watch(
    () => [workspace.classId, typed(), highlighted, document.activeElement === search],
    () => {
      const searching = document.activeElement === search;
      for (const [index, item] of [...list.children].entries())
        item.toggleAttribute("data-highlighted", searching && index === highlighted);
      if (searching || !list.matches(":hover"))
        list
          .querySelector(searching ? "[data-highlighted]" : "[data-current]")
          ?.scrollIntoView({ block: "nearest" });
    },
  );
  const label = "Rename, recolour, merge or archive";
  const link = {
    class: "button ghost small square",
    href: `#/projects/${workspace.project.id}/classes`,
    "aria-label": label,
    "data-tip": label,
  };
  return section(
    "Classes",
    may(workspace.project, "editClasses") && h("a", link, editorIcon("settings")),
    h("div", { class: "editor-search" }, search, h("kbd", {}, "C")),
    list,
  );
}
