/** Mouse, trackpad, pen, touch and the keyboard's pointer, turned into presses for the tool and moves of the view. */

import { clamp, distance } from "./geometry.js";

/** @import { Point } from "./geometry.js" */
/** @import { Press, Tool } from "./tools/index.js" */
/** @import { Workspace } from "./workspace.js" */

const MIDDLE_BUTTON = 1;
const RIGHT_BUTTON = 2;
const PEN_ERASER = 5;
/** Wheel events closer together than this belong to one gesture. */
const GESTURE_GAP_MS = 180;
/** A pointer that is still for this long, a little over two frames, is likely to click where it is. */
const REST_MS = 40;

export class Pointer {
  /** Whether Space is held, which makes a drag pan. */
  grabbing = false;
  /** @type {{id: number, tool: Tool, invert: boolean} | null} The press that a tool is following. */
  #press = null;
  /** @type {Map<number, Point>} Pointers that move the view, or touches that may start to. */
  #held = new Map();
  /** Once a pen is seen, fingers only move the view, so that a resting hand draws nothing. */
  #penSeen = false;
  #swipeUntil = 0;
  #resting = 0;
  #workspace;
  #canvas;

  /**
   * @param {Workspace} workspace
   * @param {HTMLCanvasElement} canvas
   */
  constructor(workspace, canvas) {
    this.#workspace = workspace;
    this.#canvas = canvas;
    /** @type {<Name extends keyof HTMLElementEventMap>(name: Name, handle: (event: HTMLElementEventMap[Name]) => void) => void} */
    const on = (name, handle) => {
      const listener = (/** @type {HTMLElementEventMap[typeof name]} */ event) => [
        handle(event),
        workspace.changed(),
      ];
      canvas.addEventListener(name, listener, { passive: false });
    };
    on("pointerdown", (event) => this.#down(event));
    on("pointermove", (event) => this.#move(event));
    on("pointerup", (event) => this.#up(event));
    on("pointercancel", (event) => this.#up(event));
    on("pointerleave", () => {
      workspace.cursor = null;
      workspace.hovered = null;
      clearTimeout(this.#resting);
    });
    on("wheel", (event) => this.#wheel(event));
    on("contextmenu", (event) => event.preventDefault());
    workspace.watch(
      () => [this.#cursorStyle],
      () => (canvas.style.cursor = this.#cursorStyle),
    );
  }

  /** @param {Point} by Moves the pointer by keyboard, in stage pixels. */
  step(by) {
    const { view, cursor } = this.#workspace;
    const from = cursor ?? view.centre;
    const to = {
      x: clamp(from.x + by.x, 0, view.stage.width),
      y: clamp(from.y + by.y, 0, view.stage.height),
    };
    view.pan(to.x - from.x - by.x, to.y - from.y - by.y);
    this.#workspace.cursor = to;
    (this.#press?.tool ?? this.#workspace.tool).move?.(this.#pressAt(to));
    this.#foreseeAtRest(to);
  }

  /** Clicks by keyboard. A brush goes down at one call and is lifted at the next. */
  click() {
    const { tool, view } = this.#workspace;
    this.#workspace.cursor ??= view.centre;
    const press = this.#pressAt(this.#workspace.cursor);
    clearTimeout(this.#resting);
    const lifting = tool.busy?.() && tool.strokes;
    if (!lifting) tool.down?.(press);
    if (lifting || !tool.strokes) tool.up?.(press);
  }

  get #cursorStyle() {
    if (this.#held.size && !this.#press) return "grabbing";
    return this.grabbing ? "grab" : (this.#workspace.tool.cursor?.() ?? "crosshair");
  }

  /** @param {MouseEvent} event */
  #locate({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /**
   * @param {Point} at on the stage
   * @param {PointerEvent} [event]
   * @returns {Press}
   */
  #pressAt(at, event) {
    const { view, cutting, joining } = this.#workspace;
    return {
      ...view.toImage(at),
      reach: (event?.pointerType === "touch" ? 14 : 6) / view.scale,
      cut: cutting !== Boolean(this.#press?.invert || event?.altKey),
      join: joining || Boolean(event?.shiftKey),
    };
  }

  /** @param {PointerEvent} event */
  #down(event) {
    const workspace = this.#workspace;
    const { pointerId, pointerType, button } = event;
    const at = this.#locate(event);
    const touch = pointerType === "touch";
    event.preventDefault();
    this.#penSeen ||= pointerType === "pen";
    if (touch && this.#press && !this.#held.has(this.#press.id)) return;
    this.#canvas.focus({ preventScroll: true, focusVisible: false });
    this.#canvas.setPointerCapture(pointerId);
    const tool = button === PEN_ERASER ? workspace.tools.eraser : workspace.tool;
    const pans =
      this.grabbing || button === MIDDLE_BUTTON || (touch && (this.#penSeen || this.#held.size > 0));
    this.abortPress();
    if (!touch) this.#held.clear();
    if (touch || pans) this.#held.set(pointerId, at);
    if (pans) return;
    workspace.cursor = at;
    this.#press = { id: pointerId, tool, invert: button === RIGHT_BUTTON };
    tool.down?.(this.#pressAt(at, event));
    // A button stays down for longer than a mask takes.
    this.#foresee(at, event);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const workspace = this.#workspace;
    const at = this.#locate(event);
    const pressed = this.#press?.id === event.pointerId;
    if (!pressed && this.#held.has(event.pointerId)) return this.#drag(event.pointerId, at);
    if (!pressed && (this.#press || event.pointerType === "touch")) return;
    if (this.#held.has(event.pointerId)) this.#held.set(event.pointerId, at);
    workspace.cursor = at;
    const tool = this.#press?.tool ?? workspace.tool;
    // Browsers report one move a frame; a stroke wants those in between. They exist only on secure pages.
    const between = pressed && tool.strokes ? (event.getCoalescedEvents?.() ?? []) : [];
    for (const sample of [...between, event]) tool.move?.(this.#pressAt(this.#locate(sample), event));
    this.#foreseeAtRest(at, event);
  }

  /**
   * Asks for the mask that a click here would want.
   * @param {Point} at on the stage
   * @param {PointerEvent} [event]
   */
  #foresee(at, event) {
    const { sheet, tool } = this.#workspace;
    clearTimeout(this.#resting);
    const prompt = !sheet.signal.aborted && (this.#press?.tool ?? tool).prompt?.(this.#pressAt(at, event));
    if (prompt && !sheet.boxMasks.foresee(prompt)) this.#foreseeAtRest(at, event);
  }

  /**
   * @param {Point} at on the stage
   * @param {PointerEvent} [event]
   */
  #foreseeAtRest(at, event) {
    clearTimeout(this.#resting);
    this.#resting = window.setTimeout(() => this.#foresee(at, event), REST_MS);
  }

  /**
   * One pointer pans; two also zoom about their midpoint.
   * @param {number} id
   * @param {Point} to
   */
  #drag(id, to) {
    const { view } = this.#workspace;
    const from = /** @type {Point} */ (this.#held.get(id));
    const other = [...this.#held].find(([otherId]) => otherId !== id)?.[1];
    const share = other ? 0.5 : 1;
    this.#held.set(id, to);
    view.pan((to.x - from.x) * share, (to.y - from.y) * share);
    if (!other) return;
    const factor = Math.max(distance(to, other), 1) / Math.max(distance(from, other), 1);
    view.zoom(factor, { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
  }

  /** @param {PointerEvent} event */
  #up(event) {
    clearTimeout(this.#resting);
    this.#held.delete(event.pointerId);
    if (this.#press?.id !== event.pointerId) return;
    if (event.type === "pointercancel") return this.abortPress();
    this.#press.tool.up?.(this.#pressAt(this.#locate(event), event));
    this.#press = null;
  }

  /** Forgets the press under way, so that lifting the pointer does nothing. */
  abortPress() {
    clearTimeout(this.#resting);
    this.#press?.tool.abort?.();
    if (this.#press) this.#workspace.cursor = null;
    this.#press = null;
  }

  /** @param {WheelEvent} event A wheel or a pinch zooms. A trackpad swipe, known by its sideways part, pans. */
  #wheel(event) {
    const { view } = this.#workspace;
    event.preventDefault();
    const { deltaX, deltaY, timeStamp } = event;
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (!event.ctrlKey && (deltaX || event.shiftKey || timeStamp < this.#swipeUntil)) {
      this.#swipeUntil = timeStamp + GESTURE_GAP_MS;
      return view.pan(-deltaX * unit, -deltaY * unit);
    }
    const exponent = -deltaY * unit * (event.ctrlKey ? 0.01 : 0.002);
    view.zoom(Math.exp(clamp(exponent, -0.3, 0.3)), this.#locate(event));
  }
}
