// Builds elements, and brings the page up to date without replacing what the operator is using.

/** @typedef {Node | string | false | null | undefined} Part */
/** @typedef {Part | Part[]} Child A string is always text. */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

const SVG = new Set(["svg", "path"]);

/**
 * @param {string} name A tag and its classes, as in `td.number`.
 * @param {Attributes} attributes `data-key` tells an element from its siblings as they come and go.
 * @param {Child[]} children
 */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(key, value === true ? "" : String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @param {Node} node */
const keyOf = (node) => node.nodeName + (node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : "");

/**
 * Gives `old` the content of `fresh`. What has not changed is not touched, so it keeps its focus and selection.
 * @param {Element} old
 * @param {Element} fresh
 */
export function patch(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of old.childNodes) {
    const alike = spare.get(keyOf(child));
    if (alike) alike.push(child);
    else spare.set(keyOf(child), [child]);
  }
  const wanted = [...fresh.childNodes].map((child) => update(spare.get(keyOf(child))?.shift(), child));
  for (const child of [...spare.values()].flat()) child.remove();
  // Moving an element takes its focus and selection away, so the others move around that one.
  const holding = (/** @type {Node | null | undefined} */ node) => wanted.find((child) => node && child.contains(node));
  const inUse = holding(document.activeElement) ?? holding(getSelection()?.anchorNode);
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next || child === inUse) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {ChildNode | undefined} old
 * @param {ChildNode} fresh
 */
function update(old, fresh) {
  if (!old || old.isEqualNode(fresh)) return old ?? fresh;
  if (old instanceof Element && fresh instanceof Element) {
    // Whether a <details> is open is the operator's choice.
    for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patch(old, fresh);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/**
 * A click on it calls the action of this name in main.js.
 * @param {string} action
 * @param {string} target
 * @param {Child} label
 * @param {Attributes} attributes
 */
export const button = (action, target, label, attributes = {}) =>
  h("button", { type: "button", "data-action": action, "data-target": target, ...attributes }, label);

/** @typedef {"ok" | "idle" | "warning" | "fault"} Level */

/** Each level has a shape too, for those who cannot tell the colours apart. */
export const SIGNS = { ok: "●", idle: "‖", warning: "▲", fault: "✕" };

/**
 * @param {Level} level
 * @param {string} text
 */
export const badge = (level, text) => h(`span.badge.${level}`, {}, h("i", { "aria-hidden": "true" }, SIGNS[level]), text);

/**
 * @param {Child[]} headings A string is the heading of a column of text.
 * @param {Child[]} rows
 */
export function table(headings, rows) {
  const head = h("tr", {}, ...headings.map((it) => (typeof it === "string" ? h("th", {}, it) : it)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows)));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} note
 * @param {Child[]} content
 */
export const section = (id, title, note, ...content) =>
  h("section", { id }, h("div.heading", {}, h("h2", {}, title), h("p.note", {}, note)), ...content);
