// The chart settings, which are stored in the URL.
import * as view from "../view.js";

/** @typedef {{from: number, to: number}} Span A stretch of the x axis. */

export const KEYS = ["metrics", "smooth", "log", "except", "clip", "x", "from", "to", "y", "merge", "wide", "closed"];
export const MAX_SMOOTHING = 0.999;

/** @param {string} key */
const number = (key) => Number.parseFloat(view.get(key) ?? "");

export const smoothing = () => Math.min(Math.max(number("smooth") || 0, 0), MAX_SMOOTHING);
export const isByTime = () => view.get("x") === "time";
export const isClipped = () => view.get("clip") === "1";
export const isAllLog = () => view.get("log") === "1";

/** @type {(key: "except" | "wide" | "closed", name: string) => boolean} */
export const lists = (key, name) => view.getAll(key).includes(name);

/** @type {(key: "except" | "wide" | "closed", name: string) => void} */
export function toggle(key, name) {
  const others = view.getAll(key).filter((other) => other !== name);
  view.set({ [key]: lists(key, name) ? others : [...others, name] });
}

/** @param {string} metric */
export const isLog = (metric) => isAllLog() !== lists("except", metric);

/** @type {(key: "y" | "merge") => unknown[][]} Each value is a list in JSON that begins with a chart's metric. */
const listsIn = (key) =>
  view.getAll(key).flatMap((text) => {
    try {
      const list = JSON.parse(text);
      return Array.isArray(list) ? [list] : [];
    } catch {
      return [];
    }
  });

/** @type {(key: "y" | "merge", lists: unknown[][]) => void} */
const setLists = (key, lists) => view.set({ [key]: lists.map((list) => JSON.stringify(list)) });

/** @type {(metric: string) => unknown[]} The y axis's lower and upper limit. A non-number is unset. */
export function valueLimits(metric) {
  const [, least, most] = listsIn("y").find(([own]) => own === metric) ?? [];
  return [least, most];
}

/** @type {(metric: string, limits: (number | null)[]) => void} */
export function setValueLimits(metric, limits) {
  const others = listsIn("y").filter(([own]) => own !== metric);
  setLists("y", limits.some(Number.isFinite) ? [...others, [metric, ...limits]] : others);
}

export const hasValueLimits = () => view.get("y") !== null;

/** @type {(metric: string) => string[]} All metrics of the chart that shows this one. The first names the chart. */
export const chartMetrics = (metric) => listsIn("merge").find((list) => list.includes(metric))?.map(String) ?? [metric];

/** @type {(metric: string, others: string[]) => void} Moves `others` here from any other chart. */
export function setChartMetrics(metric, others) {
  const rest = listsIn("merge").filter((list) => !list.includes(metric)).map((list) => list.filter((own) => !others.includes(String(own))));
  setLists("merge", [...rest, [metric, ...others]].filter((list) => list.length > 1));
}

/** @returns {Span | null} */
export function zoom() {
  const [from, to] = [number("from"), number("to")];
  return from < to && Number.isFinite(to - from) ? { from, to } : null;
}

/**
 * Widens the span to whole steps or milliseconds.
 * @param {Span | null} span
 */
export function setZoom(span) {
  if (!span) return view.set({ from: null, to: null });
  const perUnit = isByTime() ? 1000 : 1;
  const from = Math.floor(span.from * perUnit);
  const to = Math.max(Math.ceil(span.to * perUnit), from + 1);
  view.set({ from: String(from / perUnit), to: String(to / perUnit) });
}
