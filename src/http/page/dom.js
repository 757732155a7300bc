// Builds and updates the page. Strings only ever become text nodes, so a name can never be markup.

/** @typedef {Node | string | null | undefined | false} Child The last three are left out. */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @type {(child: Child) => child is Node | string} */
const isPresent = (child) => child !== null && child !== undefined && child !== false;

/** @type {(node: Element, name: string, value: string) => void} */
function setAttribute(node, name, value) {
  // The Content Security Policy forbids the `style` attribute, but not the property.
  if (name === "style") /** @type {HTMLElement} */ (node).style.cssText = value;
  else node.setAttribute(name, value);
}

/** @type {<T extends Element>(node: T, attributes: Attributes, children: Child[]) => T} */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    setAttribute(node, name, value === true ? "" : String(value));
  }
  node.append(...children.filter(isPresent));
  return node;
}

/**
 * An attribute that is true is set, and one that is false or null is left out.
 * @type {<K extends keyof HTMLElementTagNameMap>(tag: K, attributes?: Attributes, ...children: Child[]) => HTMLElementTagNameMap[K]}
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {Map<Element, Node[]> | null} Updates deferred until the click ends. */
let deferred = null;

/**
 * Updates the parent's existing nodes to match `children`, which keeps the focus, selection and scroll
 * positions. Give rows a `data-key`, and listen on the parent, since the given nodes may only serve as
 * templates. A node already in the parent is left as it is. Updates are deferred during a click.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function show(parent, ...children) {
  const nodes = children.filter(isPresent).map((child) => (child instanceof Node ? child : new Text(child)));
  if (deferred) deferred.set(parent, nodes);
  else updateChildren(parent, nodes);
}

/** @param {Node} node */
const keyOf = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? (node.id || node.classList[0])}` : "";

/** @type {(parent: Element, wanted: Node[]) => void} */
function updateChildren(parent, wanted) {
  const given = new Set(wanted);
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (given.has(node)) continue;
    const key = keyOf(node);
    if (!spare.get(key)?.push(node)) spare.set(key, [node]);
  }
  const nodes = wanted.map((node) => {
    const old = node.parentNode === parent ? null : spare.get(keyOf(node))?.pop();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving a node would take its focus, so the others move around it.
  const focused = nodes.find((node) => node.contains(document.activeElement));
  /** @type {Node | null} */
  let next = null;
  for (const node of nodes.reverse()) {
    const isInPlace = node.parentNode === parent && node.nextSibling === next;
    if (node !== focused && !isInPlace) parent.insertBefore(node, next);
    next = node;
  }
}

/** @type {(old: Node, template: Node) => void} */
function update(old, template) {
  if (!(old instanceof Element && template instanceof Element)) {
    if (old.nodeValue !== template.nodeValue) old.nodeValue = template.nodeValue;
    return;
  }
  // Keep a `details` element open or closed as the user left it.
  if (old instanceof HTMLDetailsElement) template.toggleAttribute("open", old.open);
  for (const name of old.getAttributeNames()) if (!template.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of template.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  if (old instanceof HTMLInputElement && template instanceof HTMLInputElement) {
    old.checked = template.checked;
    old.indeterminate = template.indeterminate;
    if (old !== document.activeElement && old.value !== template.value) old.value = template.value;
  }
  const chosen = template instanceof HTMLSelectElement ? template.value : null;
  updateChildren(old, [...template.childNodes]);
  if (old instanceof HTMLSelectElement && chosen !== null && old.value !== chosen) old.value = chosen;
}

function release() {
  const updates = deferred ?? [];
  deferred = null;
  for (const [parent, nodes] of updates) updateChildren(parent, nodes);
}

addEventListener("pointerdown", () => (deferred ??= new Map()), true);
// The click follows the release in the same task.
addEventListener("pointerup", () => setTimeout(release), true);
// A press that scrolls, drags a slider or opens a menu may never get a `pointerup`.
for (const type of ["pointercancel", "scroll", "input", "contextmenu", "keydown"]) {
  addEventListener(type, () => setTimeout(release), true);
}

/**
 * Leaves out the columns that no row has a value in.
 * @type {(headings: string[], rows: Child[][]) => HTMLTableElement}
 */
export function table(headings, rows) {
  const used = headings.map((_, at) => at).filter((at) => rows.some((row) => isPresent(row[at])));
  /** @type {(tag: "th" | "td", cells: Child[]) => Element} */
  const line = (tag, cells) => html("tr", {}, ...used.map((at) => html(tag, {}, cells[at])));
  return html("table", {}, line("th", headings), ...rows.map((row) => line("td", row)));
}
