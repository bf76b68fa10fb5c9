/** The help sheet, written from the table of commands. */

import { openDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { GROUPS } from "../commands.js";
import { keyText } from "../keys.js";

const GESTURES = [
  ["Zoom at the pointer", "Wheel", "Pinch"],
  ["Pan", "Space+drag", "Middle drag"],
  ["Pan on a screen or trackpad", "Two fingers"],
  ["Cut, or scribble background", "Second button", "Alt"],
  ["Erase with a pen", "Its back end"],
];

/**
 * @param {string} title
 * @param {string[][]} rows each a label and its keys
 */
const group = (title, rows) =>
  h(
    "section",
    {},
    h("h3", {}, title),
    h(
      "dl",
      {},
      rows.map(([label, ...keys]) =>
        h(
          "div",
          {},
          h("dt", {}, label),
          h(
            "dd",
            {},
            keys.map((key) => h("kbd", {}, keyText(key))),
          ),
        ),
      ),
    ),
  );

export function showHelp() {
  const groups = Object.entries(GROUPS).map(([title, commands]) =>
    group(
      title,
      Object.values(commands).map(({ label, keys, shown }) => [label, ...(shown ? [shown] : keys)]),
    ),
  );
  const sheet = h("div", { class: "editor-help" }, groups, group("Mouse, trackpad, pen and touch", GESTURES));
  openDialog("Keys and gestures", sheet, { wide: true }).classList.add("editor-dialog");
}
