// Turns the mouse, fingers and keys on a chart into moves of the cursor and the zoom.
import { cursor, moveCursor, nearest, clampedY } from "./cursor.js";
import * as settings from "./settings.js";

/**
 * @typedef {import("./plot.js").Plot} Plot
 * @typedef {import("./settings.js").Span} Span
 * @typedef {{metric: string, plot: Plot | null, extent: () => Span | null}} Target
 */

export const KEYS_HINT =
  "Left and right move the cursor, or with Shift the view. Up and down choose a run. Plus and minus zoom, and 0 shows all.";
const MIN_DRAG_PIXELS = 6;
/** Larger than the horizontal threshold, since a sideways drag also drifts up or down a little. */
const MIN_VERTICAL_DRAG_PIXELS = 20;
/** How far to the side the cursor jumps to meet a point, so that a spike is easy to hit. */
const SNAP_PIXELS = 6;

/** @typedef {{left: number, top: number, x: number}} Position */

/** @type {(plot: Plot, event: MouseEvent) => Position} */
function locate({ uPlot, data: { span } }, event) {
  const area = uPlot.over.getBoundingClientRect();
  const left = Math.min(Math.max(event.clientX - area.left, 0), area.width);
  return { left, top: Math.min(Math.max(event.clientY - area.top, 0), area.height), x: span.from + (left / area.width) * (span.to - span.from) };
}

/** @type {(metric: string, plot: Plot, event: MouseEvent) => void} */
function point(metric, plot, event) {
  const [{ left, top, x }, frame, { data }] = [locate(plot, event), plot.frame(), plot];
  let best = { distance: Infinity, x, run: /** @type {string | null} */ (null) };
  for (const line of data.lines.filter(({ start, end }) => start < end)) {
    const { curve, start, end } = line;
    const closest = Math.min(Math.max(nearest(line, x), start), end - 1);
    /** @param {number} at */
    const isNear = (at) => at >= start && at < end && Math.abs(frame.x(curve.x[at]) - left) <= SNAP_PIXELS;
    let at = closest;
    while (isNear(at - 1)) at--;
    for (; at <= closest || isNear(at); at++) {
      const distance = Math.hypot(frame.x(curve.x[at]) - left, clampedY(data, frame, curve.value[at]) - top);
      if (distance < best.distance) best = { distance, x: curve.x[at], run: line.series.key };
    }
  }
  moveCursor({ x: best.x, run: best.run, metric });
}

/** @type {(target: Target, span: Span, factor: number, around: number) => void} */
function zoomBy(target, span, factor, around) {
  const from = around - (around - span.from) * factor;
  const to = around + (span.to - around) * factor;
  const all = target.extent() ?? { from: -Infinity, to: Infinity };
  if (factor > 1 && from <= all.from && to >= all.to) return settings.setZoom(null);
  const isInside = from < all.to && to > all.from;
  settings.setZoom(isInside ? { from: Math.max(from, all.from), to: Math.min(to, all.to) } : { from, to });
}

/** @param {Target} target */
function showAll({ metric }) {
  settings.setZoom(null);
  settings.setValueLimits(metric, []);
}

/** @type {(from: Position, to: Position) => {isHorizontal: boolean, isVertical: boolean}} A slanting drag is both. */
function directions(from, to) {
  const [horizontal, vertical] = [Math.abs(to.left - from.left), Math.abs(to.top - from.top)];
  const isVertical = vertical >= MIN_VERTICAL_DRAG_PIXELS && vertical >= horizontal / 4;
  return { isVertical, isHorizontal: horizontal >= MIN_DRAG_PIXELS && (!isVertical || horizontal >= vertical / 4) };
}

/** @type {(plot: Plot, from: Position, to: Position) => void} */
function showSelection(plot, from, to) {
  const [{ isHorizontal, isVertical }, { width, height }] = [directions(from, to), plot.frame()];
  const sideways = isVertical && !isHorizontal ? { left: 0, width } : { left: Math.min(from.left, to.left), width: Math.abs(to.left - from.left) };
  const upwards = isVertical ? { top: Math.min(from.top, to.top), height: Math.abs(to.top - from.top) } : { top: 0, height };
  plot.uPlot.setSelect({ ...sideways, ...upwards });
}

/** @type {(metric: string, plot: Plot, from: Position, to: Position) => void} */
function zoomTo(metric, plot, from, to) {
  const { isHorizontal, isVertical } = directions(from, to);
  /** @param {number} top */
  const valueAt = (top) => Number(plot.data.axis.valueAt(1 - top / plot.frame().height).toPrecision(12));
  const limits = [Math.max(from.top, to.top), Math.min(from.top, to.top)].map(valueAt);
  if (isHorizontal || isVertical) moveCursor({});
  if (isVertical) settings.setValueLimits(metric, limits);
  if (isHorizontal) settings.setZoom({ from: Math.min(from.x, to.x), to: Math.max(from.x, to.x) });
}

/** @type {(target: Target, plot: Plot, event: KeyboardEvent) => boolean} Returns whether the key was handled. */
function press(target, { data: { lines: all, span } }, { key, shiftKey }) {
  const lines = all.filter(({ start, end }) => start < end);
  const chosen = Math.max(0, lines.findIndex(({ series }) => series.key === cursor.run));
  const x = cursor.x !== null && cursor.x >= span.from && cursor.x <= span.to ? cursor.x : null;
  const side = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity }[key];
  const lineStep = { ArrowUp: -1, ArrowDown: 1 }[key];
  const factor = { "+": 0.5, "=": 0.5, "-": 2 }[key];
  if (factor) {
    zoomBy(target, span, factor, x ?? (span.from + span.to) / 2);
  } else if (key === "0") {
    showAll(target);
  } else if (key === "Escape") {
    moveCursor({});
  } else if (shiftKey && (side === 1 || side === -1)) {
    const quarter = (span.to - span.from) / 4;
    const by = side * (settings.isByTime() ? quarter : Math.ceil(quarter));
    settings.setZoom({ from: span.from + by, to: span.to + by });
  } else if ((side || lineStep) && lines.length > 0) {
    const line = lines[(chosen + (lineStep ?? 0) + lines.length) % lines.length];
    const wanted = (x === null ? line.end : nearest(line, x)) + (side ?? 0);
    moveCursor({ x: line.curve.x[Math.min(Math.max(wanted, line.start), line.end - 1)], run: line.series.key, metric: target.metric });
  } else {
    return false;
  }
  return true;
}

/** @type {(element: HTMLElement, target: Target) => void} */
export function listen(element, target) {
  /** @type {Position | null} */
  let dragStart = null;
  /** @type {<K extends keyof HTMLElementEventMap>(type: K, react: (plot: Plot, event: HTMLElementEventMap[K]) => void) => void} */
  const on = (type, react) => element.addEventListener(type, (event) => target.plot && react(target.plot, event));
  /** @param {Plot} plot */
  const endDrag = (plot) => {
    dragStart = null;
    plot.uPlot.setSelect({ left: 0, top: 0, width: 0, height: 0 });
  };

  on("pointerdown", (plot, event) => {
    if (event.button !== 0) return;
    dragStart = locate(plot, event);
    element.setPointerCapture(event.pointerId);
    point(target.metric, plot, event);
  });
  on("pointermove", (plot, event) => {
    if (dragStart) showSelection(plot, dragStart, locate(plot, event));
    else point(target.metric, plot, event);
  });
  on("pointerup", (plot, event) => {
    if (dragStart) zoomTo(target.metric, plot, dragStart, locate(plot, event));
    endDrag(plot);
  });
  on("pointercancel", (plot) => {
    endDrag(plot);
    moveCursor({});
  });
  // Mouse only: a touch leaves when the finger lifts, before the tooltip has been read.
  on("pointerleave", (_, event) => event.pointerType === "mouse" && moveCursor({}));
  on("blur", () => cursor.metric === target.metric && moveCursor({}));
  on("dblclick", () => showAll(target));
  // A pinch on a touchpad comes as a wheel with Ctrl.
  on("wheel", (plot, event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const factor = 2 ** Math.min(Math.max(event.deltaY / 50, -1), 1);
    zoomBy(target, plot.data.span, factor, locate(plot, event).x);
  });
  on("keydown", (plot, event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && press(target, plot, event)) event.preventDefault();
  });
}
