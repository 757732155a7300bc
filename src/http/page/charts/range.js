// Computes the range of a chart's y axis.
import * as settings from "./settings.js";

/**
 * @typedef {import("./data.js").Line} Line
 * @typedef {import("./data.js").ChartData} ChartData
 * @typedef {[least: number, most: number]} Range
 */

/** The share of a line's points at either end that may lie off a chart with clipped outliers. */
const OUTLIERS = 0.02;
/** A whole line is an outlier if it is further from the median line than this many times that line's size. */
const FAR_EXTENTS = 10;

/** @type {(line: Line, span: ChartData["span"], isDrawn: ChartData["isDrawn"]) => number[]} */
function valuesOf({ curve, start, end }, span, isDrawn) {
  const found = [];
  const middle = curve.smoothed ?? curve.value;
  const edges = [-1, 1].flatMap((side) =>
    curve.deviation ? [curve.deviation.map((deviation, at) => Number(middle[at]) + side * Number(deviation))] : [],
  );
  for (const values of [curve.value, curve.smoothed ?? [], ...edges]) {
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
  return found;
}

/** @type {(values: number[]) => Range} */
const extremes = (values) => [values.reduce((a, b) => (b < a ? b : a)), values.reduce((a, b) => (b > a ? b : a))];

/** @type {(values: number[]) => Range} Only values far from the rest are outliers. */
function withoutOutliers(values) {
  const sorted = Float64Array.from(values).sort();
  const outliers = Math.floor(sorted.length * OUTLIERS);
  const [low, high] = [sorted[outliers], sorted[sorted.length - 1 - outliers]];
  const near = sorted.filter((value) => value >= low - (high - low) / 2 && value <= high + (high - low) / 2);
  return [near[0], near[near.length - 1]];
}

/** @type {(ranges: Range[]) => Range[]} Drops the ranges of runs whose values exploded. */
function usualRanges(ranges) {
  const size = (/** @type {Range} */ [least, most]) => Math.max(most - least, Math.abs(most), Math.abs(least));
  const usual = [...ranges].sort((a, b) => size(a) - size(b))[(ranges.length - 1) >> 1];
  const reach = FAR_EXTENTS * size(usual) || Infinity;
  return ranges.filter(([least, most]) => least >= usual[0] - reach && most <= usual[1] + reach);
}

/**
 * Null if there is no value to show. A diverged run that is drawn beside its group's mean is marked where
 * it leaves the chart, and does not flatten the means.
 * @type {(lines: Line[], span: ChartData["span"], isDrawn: ChartData["isDrawn"]) => Range | null}
 */
export function valueRange(lines, span, isDrawn) {
  const means = lines.filter(({ series }) => series.kind === "group");
  const all = (means.length > 0 ? means : lines).map((line) => valuesOf(line, span, isDrawn)).filter((own) => own.length > 0);
  if (all.length === 0) return null;
  return extremes((settings.isClipped() ? usualRanges(all.map(withoutOutliers)) : all.map(extremes)).flat());
}
