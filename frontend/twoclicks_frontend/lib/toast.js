import { h } from "./dom.js";
import { icon } from "./icons.js";

const shelf = h("div", { class: "toasts", popover: "manual", role: "status" });
document.body.append(shelf);

/**
 * A short message that goes away by itself.
 * @param {string} message
 * @param {{error?: boolean, action?: {label: string, run: () => unknown}}} [options]
 */
export function toast(message, { error = false, action } = {}) {
  const act = () => {
    note.remove();
    return action?.run();
  };
  const note = h(
    "div",
    { class: error ? "toast failure" : "toast" },
    icon(error ? "alert" : "done"),
    h("span", {}, message),
    action && h("button", { class: "button small", onclick: act }, action.label),
  );
  const others = [...shelf.children].filter((other) => other.textContent !== note.textContent);
  shelf.replaceChildren(...others.slice(-2), note);
  // Showing it anew lifts it over any dialog opened since.
  shelf.togglePopover(false);
  shelf.togglePopover(true);
  setTimeout(() => note.remove(), error || action ? 8000 : 3500);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error Shown, unless it only says that a request was called off. */
export function showError(error) {
  if (!(error instanceof DOMException && error.name === "AbortError"))
    toast(messageOf(error), { error: true });
}
