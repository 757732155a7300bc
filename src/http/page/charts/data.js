// Computes a chart's data: its lines, its ranges and its notes.
import { valueAxis } from "./axes.js";
import { notesOn } from "./notes.js";
import { valueRange } from "./range.js";
import * as settings from "./settings.js";

/**
 * @typedef {import("./curves.js").Curve} Curve
 * @typedef {import("./series.js").Series} Series
 * @typedef {import("./settings.js").Span} Span
 * @typedef {object} Line
 * @property {Series} series
 * @property {Curve} curve
 * @property {number} start The first point in the span.
 * @property {number} end The first point past the span.
 * @property {Map<number, string>} partial By round, such as "3 of 4".
 * @typedef {object} ChartData
 * @property {Line[]} lines
 * @property {Span} span
 * @property {import("./axes.js").ValueAxis} axis
 * @property {(value: unknown) => value is number} isDrawn
 * @property {boolean} isByTime
 * @property {boolean} isSmoothed
 * @property {import("./notes.js").Note[]} notes
 */

const TICK_PIXELS = 30;

/**
 * How many of the sorted numbers lie below the limit.
 * @type {(sorted: number[], limit: number) => number}
 */
export function countBelow(sorted, limit) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @type {(curves: Curve[], isByTime: boolean) => Span} */
function extent(curves, isByTime) {
  const ends = curves.flatMap(({ x }) => (x.length ? [x[0], x[x.length - 1]] : []));
  const [from, to] = ends.length ? [Math.min(...ends), Math.max(...ends)] : [0, 1];
  return from < to ? { from, to } : { from: isByTime ? from : from - 1, to: to + 1 };
}

/** @param {Curve} curve */
export const partialRounds = (curve) => new Map(curve.partial.map(([round, reports, of]) => [round, `${reports} of ${of}`]));

/** @type {(metric: string, curves: {series: Series, curve: Curve}[], pixelsHigh: number) => ChartData} */
export function chartDataOf(metric, curves, pixelsHigh) {
  const [isLog, isByTime] = [settings.isLog(metric), settings.isByTime()];
  const span = settings.zoom() ?? extent(curves.map(({ curve }) => curve), isByTime);
  const lines = curves.map(({ series, curve }) => {
    let end = countBelow(curve.x, span.to);
    while (curve.x[end] === span.to) end++;
    return { series, curve, start: countBelow(curve.x, span.from), end, partial: partialRounds(curve) };
  });
  /** @type {ChartData["isDrawn"]} */
  const isDrawn = /** @returns {value is number} */ (value) => Number.isFinite(value) && (!isLog || Number(value) > 0);
  const fitted = valueRange(lines, span, isDrawn);
  const [least, most] = settings.valueLimits(metric).map((limit, at) => (isDrawn(limit) ? limit : (fitted?.[at] ?? 1)));
  const axis = valueAxis(Math.min(least, most), Math.max(least, most), isLog, Math.round(pixelsHigh / TICK_PIXELS));
  return {
    lines,
    span,
    axis: fitted ? axis : { ...axis, ticks: [], labels: [] },
    isDrawn,
    isByTime,
    isSmoothed: settings.smoothing() > 0,
    notes: notesOn(lines, isLog, isByTime),
  };
}
