// The cursor that all charts share.
import { show, svg } from "../dom.js";
import { countBelow } from "./data.js";
import { PathText, trace } from "./trace.js";

/**
 * @typedef {import("./data.js").ChartData} ChartData
 * @typedef {import("./data.js").Line} Line
 * @typedef {import("./trace.js").Frame} Frame
 * @typedef {{x: number | null, run: string | null, metric: string | null}} Cursor
 *   The position, the key of the highlighted line, and the chart that has the tooltip.
 */

/** @type {Cursor} */
export let cursor = { x: null, run: null, metric: null };
/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export const onCursor = (listener) => void listeners.push(listener);

/** @param {Partial<Cursor>} place Omitted fields are reset to null. */
export function moveCursor({ x = null, run = null, metric = null }) {
  if (x === cursor.x && run === cursor.run && metric === cursor.metric) return;
  cursor = { x, run, metric };
  for (const listener of listeners) listener();
}

/** @type {(line: Pick<Line, "curve">, x: number) => number} Index of the point nearest to x. Needs a point. */
export function nearest({ curve }, x) {
  const after = Math.min(countBelow(curve.x, x), curve.x.length - 1);
  return after > 0 && x - curve.x[after - 1] <= curve.x[after] - x ? after - 1 : after;
}

/** @type {(data: ChartData, frame: Frame, value: unknown) => number} A value off the chart is at its edge. */
export const clampedY = (data, frame, value) =>
  data.isDrawn(value) ? Math.min(Math.max(frame.y(value), 0), frame.height) : typeof value === "string" ? 0 : frame.height;

/** @type {WeakMap<Line, string>} */
const outlines = new WeakMap();

/** @type {(data: ChartData, frame: Frame, line: Line) => string} */
function outline(data, frame, line) {
  const known = outlines.get(line);
  if (known !== undefined) return known;
  const path = new PathText();
  trace(data, frame, line, (data.isSmoothed && line.curve.smoothed) || line.curve.value, path, new PathText());
  outlines.set(line, path.text);
  return path.text;
}

/** @type {(layer: Element, data: ChartData, frame: Frame) => void} */
export function showCursor(layer, data, frame) {
  const { x, run } = cursor;
  const line = data.lines.find((line) => line.series.key === run && line.curve.x.length > 0);
  const at = line && x !== null ? nearest(line, x) : -1;
  const standsOut = line && data.lines.length > 1;
  layer.closest(".plot")?.classList.toggle("dimmed", Boolean(standsOut) && x === null);
  show(
    layer,
    standsOut && svg("path", { class: "outline", stroke: line.series.colour, d: outline(data, frame, line) }),
    x !== null && svg("path", { class: "cursor", d: `M${frame.x(x)},0V${frame.height}` }),
    line && at >= 0 && svg("circle", { cx: frame.x(line.curve.x[at]), cy: clampedY(data, frame, line.curve.value[at]), r: 4, fill: line.series.colour }),
  );
}
