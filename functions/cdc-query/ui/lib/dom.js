// Makes elements and keeps them up to date. Strings only ever become text nodes.

/** @typedef {{[name: string]: unknown, style?: Record<string, string>, id?: string, stamp?: string}} Properties */

/** @type {WeakMap<Node, Properties>} */
const given = new WeakMap();

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element from "tag.class.class", optional properties, and children.
 * The property stamp promises that elements with the same one show the same, so that update keeps the first.
 * @param {string} selector
 * @param {Properties | Child} [first]
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  for (const name of classes.filter(Boolean)) element.classList.add(name);
  const hasProperties = first?.constructor === Object;
  for (const node of nodes([hasProperties ? null : /** @type {Child} */ (first), children])) element.append(node);
  if (hasProperties) assign(element, /** @type {Properties} */ (first));
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Node[]} children
 */
export function svg(tag, attributes, children = []) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (!child) return [];
  return [typeof child === "string" ? new Text(child) : child];
}

/**
 * @param {HTMLElement} element
 * @param {Properties} properties
 */
function assign(element, properties) {
  const { style = {}, stamp: _, ...rest } = properties;
  Object.assign(element, rest);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  given.set(element, properties);
}

/**
 * Gives an element new children by changing those that it has, which keeps focus, selection, scrolling and open details.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const wanted = nodes(children);
  const stampOf = (/** @type {Node} */ node) => given.get(node)?.stamp;
  const stamped = new Map([...parent.childNodes].map((node) => [stampOf(node), node]));
  const others = [...parent.childNodes].filter((node) => !stampOf(node)).values();
  const next = wanted.map((node) => (stampOf(node) ? stamped.get(stampOf(node)) ?? node : reuse(others.next().value, node)));
  const kept = new Set(next);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  /** @type {Node | null} */
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * Makes an old node like a new one if they are of a kind, and returns the one to show.
 * @param {Node | undefined} old
 * @param {Node} node
 */
function reuse(old, node) {
  if (old instanceof Text && node instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  if (!(old instanceof HTMLElement && node instanceof HTMLElement) || kind(old) !== kind(node)) return node;
  old.className = node.className;
  assign(old, given.get(node) ?? {});
  update(old, [...node.childNodes]);
  return old;
}

/**
 * An element is reused only for one that sets the same properties, so that none stays behind.
 * @param {HTMLElement} element
 */
function kind(element) {
  const properties = given.get(element) ?? {};
  return [element.tagName, ...Object.keys(properties), ...Object.keys(properties.style ?? {})].join();
}
