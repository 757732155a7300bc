// Axis scales, ticks and tick labels.
import { formatCount, formatNumber } from "../format.js";

/**
 * @typedef {object} ValueAxis
 * @property {(value: number) => number} height From 0 at the bottom to 1 at the top.
 * @property {(height: number) => number} valueAt The reverse.
 * @property {number[]} ticks
 * @property {string[]} labels
 */

const PADDING = 0.05;
const ROUND_NUMBERS = Array.from({ length: 19 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();
export const STEP_TICKS = ROUND_NUMBERS;
export const TIME_TICKS = [
  ...[0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60),
  ...ROUND_NUMBERS.map((days) => days * 86400),
];

/** @type {(low: number, high: number, count: number, minStep?: number) => number[]} */
function roundTicks(low, high, count, minStep = 0) {
  const rough = high / count - low / count;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(minStep, unit * ([1, 2, 5].find((n) => n * unit >= rough) ?? 10));
  const first = Math.ceil(low / step);
  const length = Math.min(count + 1, Math.floor(high / step) - first + 1);
  return Array.from({ length }, (_, at) => (first + at) * step);
}

/** @type {(low: number, high: number, count: number) => number[]} `low` and `high` are base-10 exponents. */
function logTicks(low, high, count) {
  if (high - low < 1) return roundTicks(10 ** low, 10 ** high, count);
  if (high - low > count / 2) return roundTicks(low, high, count, 1).map((power) => 10 ** power);
  const multiples = high - low > count / 3 ? [1, 3] : [1, 2, 5];
  const powers = Array.from({ length: Math.ceil(high) - Math.floor(low) }, (_, at) => Math.floor(low) + at);
  const ticks = powers.flatMap((power) => multiples.map((n) => n * 10 ** power));
  return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
}

/** @type {(least: number, most: number, isLog: boolean, count: number) => ValueAxis} */
export function valueAxis(least, most, isLog, count) {
  // Linear values are halved, so that the difference of any two stays finite.
  const scaled = isLog ? Math.log10 : (/** @type {number} */ value) => value / 2;
  const [a, b] = [scaled(least), scaled(most)];
  const isFlat = b - a <= Math.max(Math.abs(a), isLog ? 1 : 0) * 1e-12;
  const room = isFlat ? (isLog ? 0.3 : Math.abs(a) * 0.1 || 0.5) : (b - a) * PADDING;
  const [low, high] = [a - room, b + room];
  const ends = /** @type {const} */ ([Math.max(2 * low, -Number.MAX_VALUE), Math.min(2 * high, Number.MAX_VALUE)]);
  const ticks = (isLog ? logTicks(low, high, count) : roundTicks(...ends, count)).filter(Number.isFinite);
  // As many digits as it takes to tell the ticks apart.
  const labels = ticks.map((tick) => formatNumber(tick, 14));
  /** @param {number} height */
  const valueAt = (height) => (isLog ? 10 ** (low + height * (high - low)) : 2 * (low + height * (high - low)));
  return { height: (value) => (scaled(value) - low) / (high - low), valueAt, ticks, labels };
}

/**
 * Time since the start, such as "45 s", "2:05:30" or "3 d 4:00:00".
 * @param {number} seconds
 * @returns {string}
 */
function formatClock(seconds) {
  if (seconds < 0) return `-${formatClock(-seconds)}`;
  const milliseconds = Math.round(seconds * 1000);
  if (milliseconds < 60_000) return `${milliseconds / 1000} s`;
  const days = Math.floor(milliseconds / 86_400_000);
  const clock = new Date(milliseconds % 86_400_000).toISOString().slice(11, -1).replace(/^0|\.?0{1,3}$/g, "");
  return days ? `${days} d${clock === "0:00:00" ? "" : ` ${clock}`}` : clock;
}

/** @type {(x: number, isByTime: boolean) => string} */
export const formatX = (x, isByTime) => (isByTime ? formatClock(x) : formatCount(x + 0));
