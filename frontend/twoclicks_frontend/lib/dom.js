/** Builds elements. Strings always become text nodes, so that nobody's words are read as markup. */

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/**
 * `onclick` and the like add listeners, `style` takes CSS property names, and the rest are attributes.
 * `false`, `null` and `undefined` leave an attribute out, though `aria-*` keeps `false`.
 * @typedef {{[Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => unknown}
 *   & {style?: Record<string, string>} & Record<string, unknown>} Props
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, props = {}, ...children) {
  return fill(assign(document.createElement(tag), props), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {SVGElementTagNameMap[Tag]}
 */
export function svg(tag, props = {}, ...children) {
  return fill(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), props), ...children);
}

/**
 * Replaces an element's children, leaving out `false`, `null` and `undefined`.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const leaves = children.flat(2).filter((leaf) => leaf !== false && leaf != null);
  parent.replaceChildren(...leaves.map((leaf) => (leaf instanceof Node ? leaf : String(leaf))));
  return parent;
}

/**
 * Whether a key press belongs to a form control or a dialog, and so is no shortcut.
 * @param {KeyboardEvent} event
 */
export function isTyping({ target }) {
  const typing = "dialog, select, textarea, input:not([type=checkbox], [type=range])";
  return target instanceof Element && target.closest(typing) !== null;
}

/**
 * @template {HTMLElement | SVGElement} Target
 * @param {Target} element
 * @param {Props} props
 */
function assign(element, { style = {}, ...props }) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(props)) {
    if (value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, String(value));
  }
  return element;
}
