// The shapes of lines and bands, for a canvas and for SVG alike.
import { countBelow } from "./data.js";

/**
 * @typedef {import("./data.js").ChartData} ChartData
 * @typedef {import("./data.js").Line} Line
 * @typedef {{width: number, height: number, x: (x: number) => number, y: (value: number) => number}} Frame
 *   The plotting area, in CSS pixels from its top left corner.
 * @typedef {{moveTo(x: number, y: number): void, lineTo(x: number, y: number): void}} Pen
 */

export const RAW_OPACITY = 0.3;
export const BAND_OPACITY = 0.18;
export const PARTIAL_DASH = [3, 4];

/** @type {(data: ChartData, width: number, height: number) => Frame} */
export const frameOf = ({ span, axis }, width, height) => ({
  width,
  height,
  x: (x) => ((x - span.from) / (span.to - span.from)) * width,
  // Clamped, because a canvas drops a line to a point that is too far away.
  y: (value) => Math.min(Math.max(1 - axis.height(value), -1e3), 1e3) * height,
});

/** A pen that writes the data of an SVG path. */
export class PathText {
  text = "";

  /** @type {Pen["moveTo"]} */
  moveTo(x, y) {
    this.text += `M${x.toFixed(1)},${y.toFixed(1)}`;
  }

  /** @type {Pen["lineTo"]} */
  lineTo(x, y) {
    this.text += `L${x.toFixed(1)},${y.toFixed(1)}`;
  }
}

/**
 * Draws the values with `pen`, up to one point past either edge. A segment that touches a partial round is
 * drawn with `partialPen`. Returns the indexes of isolated points.
 * @type {(data: ChartData, frame: Frame, line: Line, values: unknown[], pen: Pen, partialPen?: Pen) => number[]}
 */
export function trace({ isDrawn }, frame, { curve, start, end, partial }, values, pen, partialPen = pen) {
  const isolated = [];
  let [lastX, lastY, stretch] = [0, 0, 0];
  /** @type {Pen | null} */
  let lastPen = null;
  const stop = Math.min(end + 1, values.length);
  for (let at = Math.max(start - 1, 0); at <= stop; at++) {
    const value = at < stop ? values[at] : null;
    const { gaps, round } = curve;
    const isAfterGap = gaps.length > 0 && countBelow(gaps, round[at]) > countBelow(gaps, round[at - 1]);
    if (isAfterGap || !isDrawn(value)) {
      if (stretch === 1) isolated.push(at - 1);
      [stretch, lastPen] = [0, null];
    }
    if (!isDrawn(value)) continue;
    const x = frame.x(curve.x[at]);
    const y = frame.y(value);
    if (stretch++ > 0) {
      const next = partial.size > 0 && (partial.has(round[at]) || partial.has(round[at - 1])) ? partialPen : pen;
      if (next !== lastPen) next.moveTo(lastX, lastY);
      next.lineTo(x, y);
      lastPen = next;
    }
    lastX = x;
    lastY = y;
  }
  return isolated;
}

/**
 * Outlines the deviation band around a group's mean, wherever it has one.
 * @type {(data: ChartData, frame: Frame, line: Line, pen: Pen) => void}
 */
export function traceBand({ isDrawn }, frame, { curve, start, end }, pen) {
  const [middle, deviations] = [curve.smoothed ?? curve.value, curve.deviation ?? []];
  /** @type {[number, number][]} */
  const lowerEdge = [];
  const stop = Math.min(end + 1, deviations.length);
  for (let at = Math.max(start - 1, 0); at <= stop; at++) {
    const [mean, deviation] = [middle[at], at < stop ? deviations[at] : null];
    if (!isDrawn(mean) || typeof deviation !== "number") {
      for (const [x, y] of lowerEdge.splice(0).reverse()) pen.lineTo(x, y);
      continue;
    }
    const x = frame.x(curve.x[at]);
    pen[lowerEdge.length > 0 ? "lineTo" : "moveTo"](x, frame.y(mean + deviation));
    lowerEdge.push([x, isDrawn(mean - deviation) ? frame.y(mean - deviation) : frame.height]);
  }
}
