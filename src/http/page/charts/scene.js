// Works out what one chart shows: its lines, its ranges, and what a reader has to be told.
import { formatCount, plural } from "../format.js";
import { colourOf } from "../picked.js";
import { valueAxis } from "./axes.js";
import * as settings from "./settings.js";

/**
 * @typedef {import("./curves.js").Curve} Curve
 * @typedef {import("./settings.js").Span} Span
 * @typedef {object} Line
 * @property {string} run
 * @property {string} title
 * @property {string} colour
 * @property {Curve} curve
 * @property {number} start The first point in the span.
 * @property {number} end The first one past it.
 * @property {Map<number, string>} partial By round, such as "3 of 4".
 * @typedef {object} Scene
 * @property {Line[]} lines
 * @property {Span} span
 * @property {import("./axes.js").ValueAxis} axis
 * @property {(value: unknown) => value is number} isDrawn
 * @property {boolean} isByTime
 * @property {boolean} isSmoothed
 * @property {{tone: string, text: string}[]} notes
 */

const TICK_PIXELS = 30;
/** The share of points at either end that may lie off a chart with clipped outliers. */
const OUTLIERS = 0.02;
const MOST_NAMED = 2;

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

/** @type {(lines: Line[], span: Span, isDrawn: Scene["isDrawn"]) => number[]} */
function valuesIn(lines, span, isDrawn) {
  const found = [];
  for (const { curve, start, end } of lines) {
    for (const values of curve.smoothed ? [curve.value, curve.smoothed] : [curve.value]) {
      for (let at = start; at < end; at++) {
        const value = values[at];
        if (isDrawn(value)) found.push(value);
      }
      // Where the line crosses the chart's edges.
      for (const [at, edge] of [[start, span.from], [end, span.to]]) {
        const [before, after] = [values[at - 1], values[at]];
        if (!isDrawn(before) || !isDrawn(after)) continue;
        const share = (edge - curve.x[at - 1]) / (curve.x[at] - curve.x[at - 1]);
        found.push(before * (1 - share) + after * share);
      }
    }
  }
  return found;
}

/** @type {(values: number[]) => [number, number]} */
function valueRange(values) {
  if (values.length === 0) return [1, 1];
  if (!settings.isClipped()) {
    return [values.reduce((a, b) => (b < a ? b : a)), values.reduce((a, b) => (b > a ? b : a))];
  }
  const sorted = Float64Array.from(values).sort();
  const outliers = Math.floor(sorted.length * OUTLIERS);
  const [low, high] = [sorted[outliers], sorted[sorted.length - 1 - outliers]];
  // Only what lies far from the rest is an outlier.
  const near = sorted.filter((value) => value >= low - (high - low) / 2 && value <= high + (high - low) / 2);
  return [near[0], near[near.length - 1]];
}

/** @param {string[]} items */
const few = (items) =>
  items.slice(0, MOST_NAMED).join(", ") + (items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : "");

/** @type {(lines: Line[], isLog: boolean, isByTime: boolean) => Scene["notes"]} */
function notesOn(lines, isLog, isByTime) {
  const broken = lines.flatMap(({ title, curve, start, end }) => {
    const at = curve.value.findIndex((value, at) => at >= start && at < end && typeof value === "string");
    return at < 0 ? [] : `${curve.value[at]} in ${title} at step ${formatCount(curve.round[at])}`;
  });
  const leftOut = isLog ? lines.reduce((sum, { curve }) => sum + curve.not_positive, 0) : 0;
  const untimed = isByTime ? lines.filter(({ curve }) => !curve.timed).map(({ title }) => title) : [];
  const hasPartial = lines.some(({ partial }) => partial.size > 0);
  const isEmpty = lines.length > untimed.length && lines.every(({ start, end }) => start === end);
  const notes = [
    broken.length > 0 && { tone: "bad", text: `${few(broken)}.` },
    leftOut > 0 && { tone: "warn", text: `Log scale leaves out ${plural(leftOut, "value")} of zero or less.` },
    untimed.length > 0 && { tone: "warn", text: `Not drawn, for lack of times: ${few(untimed)}.` },
    hasPartial && { tone: "muted", text: "○ Not everyone has reported." },
    isEmpty && { tone: "muted", text: "No value was logged in this range." },
  ];
  return notes.filter((note) => note !== false);
}

/** @type {(metric: string, runs: {title: string, curve: Curve}[], pixelsHigh: number) => Scene} */
export function sceneOf(metric, runs, pixelsHigh) {
  const [isLog, isByTime] = [settings.isLog(metric), settings.isByTime()];
  const span = settings.zoom() ?? extent(runs.map(({ curve }) => curve), isByTime);
  const lines = runs.map(({ title, curve }) => {
    let end = countBelow(curve.x, span.to);
    while (curve.x[end] === span.to) end++;
    const partial = new Map(curve.partial.map(([round, reports, of]) => [round, `${reports} of ${of}`]));
    return { run: curve.run, title, colour: colourOf(curve.run), curve, start: countBelow(curve.x, span.from), end, partial };
  });
  /** @type {Scene["isDrawn"]} */
  const isDrawn = /** @returns {value is number} */ (value) => typeof value === "number" && (!isLog || value > 0);
  const values = valuesIn(lines, span, isDrawn);
  const axis = valueAxis(...valueRange(values), isLog, Math.round(pixelsHigh / TICK_PIXELS));
  return {
    lines,
    span,
    axis: values.length ? axis : { ...axis, ticks: [], labels: [] },
    isDrawn,
    isByTime,
    isSmoothed: settings.smoothing() > 0,
    notes: notesOn(lines, isLog, isByTime),
  };
}
