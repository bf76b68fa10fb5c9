/** How the image and its masks are shown. None of it changes a label. */

import { h } from "../../lib/dom.js";
import { DEFAULT_SETTINGS } from "../workspace.js";
import { commandButton, slider } from "./controls.js";

/** @param {import("../workspace.js").Workspace} workspace */
export function displayMenu(workspace) {
  /** @type {(label: string, name: "brightness" | "contrast") => HTMLElement} */
  const light = (label, name) =>
    slider(workspace, label, {
      min: -1.5,
      max: 1.5,
      step: 0.05,
      get: () => Math.log2(workspace.light[name]),
      set: (stops) => (workspace.light[name] = 2 ** stops),
    });
  /** @type {(label: string, name: "crosshair" | "names" | "keepZoom") => HTMLElement} */
  const option = (label, name) => {
    const input = h("input", { type: "checkbox", checked: workspace.settings[name] });
    input.addEventListener("change", () => workspace.configure({ [name]: input.checked }));
    return h("label", { class: "row" }, input, label);
  };
  const reset = () => {
    workspace.light = { brightness: 1, contrast: 1 };
    workspace.configure({ opacity: DEFAULT_SETTINGS.opacity });
  };
  const menu = h(
    "div",
    { id: "editor-display", popover: "auto", role: "group", "aria-label": "Display" },
    slider(workspace, "Mask opacity", {
      min: 0,
      max: 1,
      step: 0.05,
      get: () => workspace.settings.opacity,
      set: (opacity) => workspace.configure({ opacity }),
    }),
    light("Brightness", "brightness"),
    light("Contrast", "contrast"),
    h("button", { class: "button small", onclick: reset }, "Reset"),
    option("Crosshair while drawing boxes", "crosshair"),
    option("Class names on boxes", "names"),
    option("Keep the zoom between images", "keepZoom"),
  );
  const button = commandButton(workspace, "display", { style: "ghost small square" });
  // As the menu's invoker the button does not count as a click outside it; its command does the toggling.
  button.popoverTargetElement = menu;
  button.addEventListener("click", (event) => event.preventDefault());
  menu.addEventListener("beforetoggle", () => {
    const { top, right } = button.getBoundingClientRect();
    menu.style.inset = `auto ${innerWidth - right - 40}px ${innerHeight - top + 10}px auto`;
  });
  menu.addEventListener(
    "toggle",
    ({ newState }) => newState === "open" && menu.querySelector("input")?.focus(),
  );
  return [button, menu];
}
