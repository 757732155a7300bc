// Builds the page. Strings only ever become text nodes, so a name can never be markup.

/** @typedef {Node | string} Child */

/**
 * @param {Element} node
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Leaves equal content alone, which keeps the focus, the selection and an open menu.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function show(parent, ...children) {
  const old = parent.childNodes;
  const same = old.length === children.length && children.every((c, at) => c.isEqualNode(old[at]));
  if (!same) parent.replaceChildren(...children);
}

/**
 * Leaves out the columns that no row has a value in.
 * @param {string[]} headings
 * @param {(Child | null)[][]} rows
 */
export function table(headings, rows) {
  const used = headings.map((_, at) => at).filter((at) => rows.some((row) => row[at] !== null));
  /** @type {(tag: string, cells: (Child | null)[]) => Element} */
  const line = (tag, cells) => html("tr", {}, ...used.map((at) => html(tag, {}, cells[at] ?? "")));
  return html("table", {}, line("th", headings), ...rows.map((row) => line("td", row)));
}

/** @param {number | string} value a number, or the API's word for one that is not finite */
export function formatNumber(value) {
  if (typeof value === "string") return value;
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(6));
  return size !== 0 && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : String(rounded);
}
