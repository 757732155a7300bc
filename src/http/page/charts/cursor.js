// The cursor that all charts share, and its tooltip.
import { html, show, svg } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { formatX } from "./axes.js";
import { trace } from "./paint.js";
import { countBelow } from "./scene.js";

/**
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {import("./scene.js").Line} Line
 * @typedef {import("./paint.js").Frame} Frame
 * @typedef {{x: number | null, run: string | null, metric: string | null}} Cursor
 *   Where it stands, the run that stands out, and the chart that has the tooltip.
 */

const ROW_PIXELS = 17;
const MARGIN_PIXELS = 14;

/** @type {Cursor} */
export let cursor = { x: null, run: null, metric: null };
/** @type {(() => void)[]} */
const listeners = [];
const tooltip = document.body.appendChild(html("div", { id: "tooltip", "aria-live": "polite", hidden: true }));

/** @param {() => void} listener */
export const onCursor = (listener) => void listeners.push(listener);

/** @param {Partial<Cursor>} place What it leaves out is unset. */
export function moveCursor({ x = null, run = null, metric = null }) {
  if (x === cursor.x && run === cursor.run && metric === cursor.metric) return;
  cursor = { x, run, metric };
  tooltip.hidden = true;
  for (const listener of listeners) listener();
}

/** @type {(line: Line, x: number) => number} The point nearest to x, in a line that has any. */
export function nearest({ curve }, x) {
  const after = Math.min(countBelow(curve.x, x), curve.x.length - 1);
  return after > 0 && x - curve.x[after - 1] <= curve.x[after] - x ? after - 1 : after;
}

/** @type {(scene: Scene, frame: Frame, value: unknown) => number} A value off the chart is at its edge. */
export const placeOf = (scene, frame, value) =>
  scene.isDrawn(value) ? Math.min(Math.max(frame.y(value), 0), frame.height) : typeof value === "string" ? 0 : frame.height;

/** @type {WeakMap<Line, string>} */
const outlines = new WeakMap();

/** @type {(scene: Scene, frame: Frame, line: Line) => string} */
function outline(scene, frame, line) {
  let path = outlines.get(line) ?? "";
  if (path) return path;
  /** @type {(command: string) => (x: number, y: number) => void} */
  const add = (command) => (x, y) => (path += `${command}${x.toFixed(1)},${y.toFixed(1)}`);
  const values = (scene.isSmoothed && line.curve.smoothed) || line.curve.value;
  trace(scene, frame, line, values, { moveTo: add("M"), lineTo: add("L") }, { moveTo() {}, lineTo() {} });
  outlines.set(line, path);
  return path;
}

/** @type {(layer: Element, scene: Scene, frame: Frame) => void} */
export function showCursor(layer, scene, frame) {
  const { x, run } = cursor;
  const line = scene.lines.find((line) => line.run === run && line.curve.x.length > 0);
  const at = line && x !== null ? nearest(line, x) : -1;
  const standsOut = line && scene.lines.length > 1;
  layer.closest(".plot")?.classList.toggle("dimmed", Boolean(standsOut) && x === null);
  show(
    layer,
    standsOut && svg("path", { class: "outline", stroke: line.colour, d: outline(scene, frame, line) }),
    x !== null && svg("path", { class: "cursor", d: `M${frame.x(x)},0V${frame.height}` }),
    line && at >= 0 && svg("circle", { cx: frame.x(line.curve.x[at]), cy: placeOf(scene, frame, line.curve.value[at]), r: 4, fill: line.colour }),
  );
}

/**
 * Gives each run's nearest value, highest first.
 * @type {(scene: Scene, frame: Frame, area: DOMRect) => void}
 */
export function showTooltip(scene, frame, area) {
  const { x, run } = cursor;
  if (x === null) return;
  const points = scene.lines.filter(({ curve }) => curve.x.length > 0).map((line) => ({ line, at: nearest(line, x) }));
  /** @param {(typeof points)[0]} point */
  const rank = ({ line, at }) => (typeof line.curve.value[at] === "number" ? line.curve.value[at] : Number.MAX_VALUE);
  points.sort((a, b) => rank(b) - rank(a));
  const room = Math.max(3, Math.floor(innerHeight / ROW_PIXELS) - 5);
  const middle = points.findIndex(({ line }) => line.run === run);
  const first = Math.max(0, Math.min(middle - (room >> 1), points.length - room));
  const hasPartial = points.some(({ line, at }) => line.partial.has(line.curve.round[at]));
  const rows = points.slice(first, first + room).map(({ line: { curve, colour, title, partial }, at }) =>
    html(
      "tr",
      { class: curve.run === run && points.length > 1 && "chosen" },
      html("td", {}, html("span", { class: "swatch", style: `color:${colour}` }), title),
      html("td", { class: typeof curve.value[at] === "string" && "bad" }, formatNumber(curve.value[at])),
      scene.isSmoothed && html("td", {}, formatNumber(curve.smoothed?.[at] ?? "")),
      html("td", { class: "muted" }, formatCount(curve.round[at])),
      scene.isByTime && html("td", { class: "muted" }, formatX(curve.x[at], true)),
      hasPartial && html("td", { class: "warn" }, partial.get(curve.round[at])),
    ),
  );
  const headings = ["Run", "Value", scene.isSmoothed && "Smoothed", "Step", scene.isByTime && "Time", hasPartial && "Reports"];
  const more = points.length - rows.length;
  show(
    tooltip,
    html("table", {}, html("tr", {}, ...headings.map((text) => text && html("th", {}, text))), ...rows),
    more > 0 && html("div", { class: "muted" }, `and ${formatCount(more)} with values further off`),
  );
  tooltip.hidden = points.length === 0;
  place(area, area.left + frame.x(x));
}

/** @type {(area: DOMRect, x: number) => void} Beside the cursor, or else below or above the chart. */
function place(area, x) {
  const [width, height] = [tooltip.offsetWidth, tooltip.offsetHeight];
  const screen = document.documentElement.clientWidth;
  const beside = [x + MARGIN_PIXELS, x - MARGIN_PIXELS - width].find((left) => left >= 0 && left + width <= screen);
  const below = area.bottom + 2 * MARGIN_PIXELS;
  const top = beside !== undefined ? area.top : below + height <= innerHeight ? below : area.top - height;
  tooltip.style.translate = `${Math.round(beside ?? (screen - width) / 2)}px ${Math.round(Math.max(0, Math.min(top, innerHeight - height - 4)))}px`;
}
