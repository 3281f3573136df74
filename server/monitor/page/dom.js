// @ts-check
// Names, owners and notes are anybody's, so all text goes in as text, never as HTML.

/** @typedef {Node | string} Child */

/** @param {string} id */
export const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Element} made @param {Record<string, string | number>} attributes @param {Child[]} children */
function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Gives an element its content, and touches only what differs, so that the reader's selection and focus stay.
 * An element is known by its data-key, and any other node by its place.
 * @param {string} id @param {Child[]} children */
export const render = (id, ...children) => patchChildren(byID(id), html("div", {}, ...children));

/** @param {Node} node @param {number} place */
const keyOf = (node, place) => `${node.nodeName} ${(node instanceof Element && node.getAttribute("data-key")) || `#${place}`}`;

/** @param {Node} node */
const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);

/** @param {Element} parent @param {Element} wanted */
function patchChildren(parent, wanted) {
  const old = new Map([...parent.childNodes].map((node, place) => [keyOf(node, place), node]));
  const children = [...wanted.childNodes].map((node, place) => patch(old.get(keyOf(node, place)), node));
  for (const node of old.values()) if (!children.includes(node)) node.remove();
  children.forEach((node, place) => {
    // A node that is moved loses the selection, so the others make way for it.
    while (isInUse(node) && parent.childNodes[place] !== node) parent.childNodes[place].remove();
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

/** @param {ChildNode | undefined} node @param {ChildNode} wanted */
function patch(node, wanted) {
  if (node?.isEqualNode(wanted)) return node;
  if (!(node instanceof Element && wanted instanceof Element)) return wanted;
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) node.setAttribute(name, value);
  patchChildren(node, wanted);
  return node;
}
