// What the URL says about the charts.
import * as view from "../view.js";

/** @typedef {{from: number, to: number}} Span A stretch of the x axis. */

export const KEYS = ["metrics", "smooth", "log", "except", "clip", "x", "from", "to", "wide", "closed"];
export const MOST_SMOOTHING = 0.999;

/** @param {string} key */
const number = (key) => Number.parseFloat(view.get(key) ?? "");

export const smoothing = () => Math.min(Math.max(number("smooth") || 0, 0), MOST_SMOOTHING);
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
