import { h } from "./dom.js";
import { icon } from "./icons.js";
import { messageOf } from "./toast.js";

/** @import { Child } from "./dom.js" */

/**
 * Shows a modal dialog, which leaves the document when it closes.
 * @param {string} title
 * @param {Child} content
 * @param {{wide?: boolean, closable?: boolean}} [options] One that is not closable stays until `close` is given a value.
 */
export function openDialog(title, content, { wide = false, closable = true } = {}) {
  const close = { class: "button ghost small square", "aria-label": "Close", onclick: () => dialog.close() };
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    {
      class: wide && "wide",
      "aria-label": title,
      closedby: !closable && "none",
      // Browsers without `closedby` let Esc close any dialog.
      onclose: () => (closable || dialog.returnValue ? dialog.remove() : dialog.showModal()),
    },
    h("header", {}, h("h2", {}, title), closable && h("button", close, icon("close"))),
    h("div", { class: "stack" }, content),
  );
  document.body.append(dialog);
  dialog.showModal();
  if (!dialog.querySelector("[autofocus]")) {
    /** @type {HTMLElement | null} */ (dialog.querySelector("input, select, textarea, .primary"))?.focus();
  }
  return dialog;
}

/**
 * A form that shows what `submit` throws, and keeps what was typed.
 * @param {Child} content
 * @param {Child} buttons
 * @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} submit
 */
export function form(content, buttons, submit) {
  const problem = h("p", { class: "error", role: "alert" });
  const element = h("form", { class: "stack" }, content, problem, h("div", { class: "actions" }, buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    problem.textContent = "";
    try {
      await submit(
        /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element))),
        element,
      );
    } catch (error) {
      problem.textContent = messageOf(error);
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

/**
 * Asks in a dialog, which stays open until `submit` succeeds. Gives whether it did.
 * @param {string} title
 * @param {Child} content
 * @param {{action: string, danger?: boolean, submit?: (values: Record<string, string>) => unknown}} options
 * @returns {Promise<boolean>}
 */
export function ask(title, content, { action, danger = false, submit }) {
  const buttons = [
    h("button", { class: "button", type: "button", onclick: () => dialog.close() }, "Cancel"),
    h("button", { class: danger ? "button primary danger" : "button primary" }, action),
  ];
  const question = form(content, buttons, async (values) => {
    await submit?.(values);
    dialog.close("yes");
  });
  /** @type {HTMLDialogElement} */
  const dialog = openDialog(title, question);
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")),
  );
}

let fieldCount = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("p", { class: "muted small", id: `${control.id}-hint` }, hint),
  );
}
