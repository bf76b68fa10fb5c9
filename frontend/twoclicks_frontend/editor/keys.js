/** From key presses to commands. Ctrl stands for Command on a Mac. */

import { isTyping } from "../lib/dom.js";
import { COMMANDS } from "./commands.js";

const MAC = /Mac|iPad|iPhone/.test(navigator.userAgent);
/** @type {Record<string, string>} */
const SYMBOLS = { Left: "←", Right: "→", ...(MAC ? { Ctrl: "⌘", Alt: "⌥" } : {}) };

/** @param {string} key Gives it as people read it. */
export const keyText = (key) => key.replace(/\w+/g, (word) => SYMBOLS[word] ?? word);

/**
 * The names that a press may go by. The digit row counts as digits on every layout.
 * @param {KeyboardEvent} event
 */
function namesOf(event) {
  const typed =
    event.key.length === 1
      ? event.key.toUpperCase()
      : event.key.replace("Arrow", "").replace("Escape", "Esc");
  // Some layouts type brackets with AltGr or Option.
  const symbol = /^[^\p{L}\d]$/u.test(typed);
  if (event.altKey && !symbol) return [];
  const ctrl = (event.ctrlKey && !event.altKey) || event.metaKey ? "Ctrl+" : "";
  const modifiers = ctrl + (event.shiftKey ? "Shift+" : "");
  const digit = event.altKey ? undefined : event.code.match(/^Digit(\d)$/)?.[1];
  return [...(digit ? [modifiers + digit] : []), (symbol ? ctrl : modifiers) + typed];
}

/**
 * Whether the focused control has its own use for this key.
 * @param {KeyboardEvent} event
 */
function belongsToControl({ target, key, ctrlKey, metaKey }) {
  if (!(target instanceof Element) || ctrlKey || metaKey) return false;
  if (key === "Enter" || key === " ") return target.matches("button, a, input");
  return key === "Escape"
    ? target.closest("[popover]") !== null
    : key.startsWith("Arrow") && target.matches("input");
}

/** @param {import("./workspace.js").Workspace} workspace */
export function attachKeys(workspace) {
  const { signal, pointer } = workspace;
  /** @param {boolean} grabbing */
  const grab = (grabbing) => {
    pointer.grabbing = grabbing;
    workspace.changed();
  };
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    if (isTyping(event) || belongsToControl(event) || document.querySelector("dialog[open]")) return;
    if (event.key === " ") {
      event.preventDefault();
      return grab(true);
    }
    for (const name of namesOf(event)) {
      const bound = Object.values(COMMANDS).filter(({ keys }) => keys.includes(name));
      if (!bound.length) continue;
      event.preventDefault();
      const command = bound.find(({ enabled }) => !enabled || enabled(workspace));
      if (command && (command.repeats || !event.repeat)) command.run(workspace, name);
      return workspace.changed();
    }
  };
  addEventListener("keydown", press, { signal });
  addEventListener("keyup", ({ key }) => key === " " && grab(false), { signal });
  addEventListener("blur", () => grab(false), { signal });
}
