// Building the page. A string is only ever text.

const SVG = "http://www.w3.org/2000/svg";
/** They are set as properties, which `fill` can copy. */
const PROPERTIES = ["onclick", "onchange", "checked", "indeterminate"];

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child[]} children @returns {Node[]} */
function nodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child instanceof Node) return [child];
    return child || child === 0 ? [document.createTextNode(String(child))] : [];
  });
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes | string} attributes @param {Child[]} children
 */
function build(element, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (name.startsWith("on") || PROPERTIES.includes(name)) Reflect.set(element, name, value);
    else if (name === "style") element.style.cssText = String(value);
    else if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string" || typeof value === "number")
      element.setAttribute(name, String(value));
  }
  nodes(children).forEach((node) => element.append(node));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = "", ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes | string} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS(SVG, tag), attributes, children);
}

/**
 * Gives an element these children, changing only what differs, so that a refresh disturbs neither
 * the focus nor a selection. A child with `data-key` is matched by that, and others by their order.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  reconcile(parent, nodes(children));
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Node} node @param {number} index */
function identity(node, index) {
  const key = node instanceof Element ? node.getAttribute("data-key") : null;
  return key === null ? `${node.nodeName} ${index}` : `${node.nodeName}:${key}`;
}

/** @param {Element} parent @param {Node[]} wanted */
function reconcile(parent, wanted) {
  const present = new Map([...parent.childNodes].map((node, at) => [identity(node, at), node]));
  const result = wanted.map((node, at) => {
    const old = present.get(identity(node, at));
    present.delete(identity(node, at));
    if (old) update(old, node);
    return old ?? node;
  });
  const kept = new Set(result);
  [...parent.childNodes].filter((node) => !kept.has(node)).forEach((node) => node.remove());
  result.forEach((node, at) => {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  old
    .getAttributeNames()
    .filter((name) => !fresh.hasAttribute(name))
    .forEach((name) => old.removeAttribute(name));
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The policy forbids the attribute, but not the object.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  PROPERTIES.filter((name) => name in fresh).forEach((name) =>
    Reflect.set(old, name, Reflect.get(fresh, name)),
  );
  reconcile(old, [...fresh.childNodes]);
}
