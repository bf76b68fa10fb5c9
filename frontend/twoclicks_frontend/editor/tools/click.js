/** Clicks that tell the model what is, and is not, part of an object. */

import { showError, toast } from "../../lib/toast.js";
import { closeUp } from "../close-up.js";
import { contains } from "../geometry.js";
import { flagsOf, isBox, isMask, MAX_CLICKS, replaced } from "../labels.js";
import { CROWD_HAS_NO_MASK, drawingClass, selectedObject, shapeAt } from "../objects.js";
import { encodeRle, intersect, maskOf, unite } from "../rle.js";

/** @import { Rectangle } from "../geometry.js" */
/** @import { Box, Click, TrueMask } from "../labels.js" */
/** @import { Mask } from "../rle.js" */

/**
 * A true mask that is being clicked together.
 * @typedef {object} Attempt
 * @property {number} classId
 * @property {TrueMask | null} shape What it has become so far.
 * @property {Mask | null} base What it was before the first click.
 * @property {Rectangle} [view] Where the model looks, which the first click decides.
 * @property {Click[]} clicks Those answered.
 * @property {Promise<void>} turn Clicks are answered in order.
 * @property {number} waiting
 */

/**
 * @param {import("../workspace.js").Workspace} workspace
 * @returns {import("./index.js").Tool}
 */
export function clickTool(workspace) {
  /** @type {Attempt | null} */
  let latest = null;
  const ongoing = () =>
    latest?.shape === workspace.sheet.selection && (latest.shape || latest.waiting) ? latest : null;

  /**
   * @param {import("../sheet.js").Sheet} sheet
   * @param {Attempt} attempt
   * @param {Click} click
   * @param {AbortSignal} signal
   */
  async function answer(sheet, attempt, click, signal) {
    const { shape, base } = attempt;
    const prompt = promptOf(attempt, click);
    let [mask] = await sheet.boxMasks.ask([prompt], signal);
    // The person has changed or deleted the mask since, and a late reply never undoes that.
    if (shape && !sheet.labels.masks.includes(shape)) return;
    // A mask that was drawn or accepted earlier only grows by an adding click, and only shrinks by a cutting one.
    if (base && shape) mask = (click.positive ? unite : intersect)(maskOf(shape.rle), mask);
    if (!mask.area)
      return toast("The model finds no object there. Click nearer its middle.", { error: true });
    const next = {
      class_id: attempt.classId,
      rle: encodeRle(mask),
      origin: shape ? shape.origin : /** @type {const} */ ("prompt"),
      ...flagsOf(shape),
    };
    const follows = attempt === latest && sheet.selection === shape;
    Object.assign(attempt, { shape: next, clicks: prompt.clicks });
    sheet.edit(replaced(sheet.labels, shape, next), follows ? { select: next } : {});
  }

  /**
   * @param {Attempt} attempt
   * @param {Click} click
   */
  function ask(attempt, click) {
    const { sheet } = workspace;
    const request = new AbortController();
    const signal = AbortSignal.any([request.signal, sheet.signal]);
    const forget = () => {
      if (sheet.pendingClicks.delete(click)) attempt.waiting--;
      workspace.changed();
    };
    latest = attempt;
    attempt.waiting++;
    sheet.pendingClicks.set(click, request);
    signal.addEventListener("abort", () => queueMicrotask(forget));
    attempt.turn = attempt.turn
      .then(() => answer(sheet, attempt, click, signal))
      .catch(showError)
      .finally(forget);
  }

  /**
   * What a click here would act on: the attempt under way, or else a box, or else a mask, which may be a new one.
   * @param {import("./index.js").Press} press
   */
  function aim(press) {
    const { width, height } = workspace.sheet.image;
    if (!contains([0, 0, width - 0.5, height - 0.5], press)) return null;
    const click = {
      x: Math.round(press.x * 10) / 10,
      y: Math.round(press.y * 10) / 10,
      positive: !press.cut,
    };
    const target = selectedObject(workspace) ?? (press.cut ? shapeAt(workspace, press, 0) : null);
    const box = isBox(target) && (press.cut || contains(target.box, press, press.reach)) ? target : null;
    const shape = isMask(target) ? target : null;
    return { click, attempt: ongoing(), box, shape, base: shape && maskOf(shape.rle) };
  }

  return {
    cuts: true,
    editsSelection: true,
    hint: () =>
      selectedObject(workspace)
        ? "Click to add to the mask; right-click or Alt cuts. Enter finishes the object."
        : "Click an object to make its mask.",
    busy: () => Boolean(ongoing()?.waiting),
    finish() {
      latest = null;
      workspace.sheet.select(null);
    },
    cancel: () => (latest = null),
    prompt(press) {
      const aimed = aim(press);
      if (!aimed) return null;
      const { click, attempt, box, base } = aimed;
      if (attempt) return promptOf(attempt, click);
      if (box) return box.crowd ? null : withClick(box, click);
      return base || click.positive
        ? promptOf({ base, view: closeUp(workspace.view), clicks: [] }, click)
        : null;
    },
    up(press) {
      const { sheet } = workspace;
      const aimed = aim(press);
      if (!aimed) return;
      const { click, attempt, box, shape, base } = aimed;
      if (attempt) return ask(attempt, click);
      if (box?.crowd) return toast(CROWD_HAS_NO_MASK, { error: true });
      if (box) return sheet.replace(box, withClick(box, click));
      if (!shape && press.cut) return toast("Select the object to cut from first.", { error: true });
      const classId = shape?.class_id ?? drawingClass(workspace);
      if (classId === null) return;
      sheet.select(shape, sheet.picked);
      const view = closeUp(workspace.view);
      ask({ classId, shape, base, view, clicks: [], turn: Promise.resolve(), waiting: 0 }, click);
    },
    draw(pen) {
      for (const click of ongoing()?.clicks ?? []) pen.click(click);
    },
  };
}

/** @type {(clicks: Click[], click: Click) => Click[]} */
const extended = (clicks, click) => [...clicks, click].slice(-MAX_CLICKS);

/** @type {(box: Box, click: Click) => Box} */
const withClick = (box, click) => ({ ...box, clicks: extended(box.clicks ?? [], click) });

/**
 * @param {Pick<Attempt, "base" | "view" | "clicks">} attempt
 * @param {Click} click
 */
function promptOf({ base, view, clicks: earlier }, click) {
  const clicks = extended(earlier, click);
  if (base) return { box: around(base, clicks), clicks };
  return { clicks, view: view && clicks.every((one) => contains(view, one)) ? view : undefined };
}

/**
 * The box around a mask and the clicks that add to it.
 * @param {Mask} mask
 * @param {Click[]} clicks
 * @returns {Rectangle}
 */
function around({ bounds: [x0, y0, x1, y1] }, clicks) {
  const adding = clicks.filter((click) => click.positive);
  const [xs, ys] = [adding.map(({ x }) => x), adding.map(({ y }) => y)];
  return [Math.min(x0, ...xs), Math.min(y0, ...ys), Math.max(x1, ...xs), Math.max(y1, ...ys)];
}
