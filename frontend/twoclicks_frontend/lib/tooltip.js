/** Any element with `data-tip` gets a tooltip on hover and on keyboard focus. `data-key` adds its shortcut. */

import { fill, h } from "./dom.js";

const GAP = 7;
const tip = h("div", { class: "tooltip", popover: "manual", role: "tooltip" });
let timer = 0;

function hide() {
  clearTimeout(timer);
  tip.togglePopover(false);
}

/** @param {HTMLElement} owner */
function show(owner) {
  if (!owner.isConnected) return;
  fill(tip, owner.dataset.tip, owner.dataset.key && h("kbd", {}, owner.dataset.key)).togglePopover(true);
  const { left, width, top, bottom } = owner.getBoundingClientRect();
  const centred = left + (width - tip.offsetWidth) / 2;
  const fitsBelow = bottom + tip.offsetHeight + 2 * GAP < innerHeight;
  tip.style.left = `${Math.max(GAP, Math.min(centred, innerWidth - tip.offsetWidth - GAP))}px`;
  tip.style.top = `${fitsBelow ? bottom + GAP : top - tip.offsetHeight - GAP}px`;
}

/** @param {Event} event */
function schedule({ type, target }) {
  hide();
  const owner = target instanceof Element && target.closest("[data-tip]");
  if (owner instanceof HTMLElement && (type === "pointerover" || owner.matches(":focus-visible"))) {
    timer = window.setTimeout(() => show(owner), 400);
  }
}

document.body.append(tip);
for (const type of ["pointerover", "focusin"]) document.addEventListener(type, schedule);
for (const type of ["pointerdown", "focusout", "keydown", "scroll"])
  document.addEventListener(type, hide, true);
