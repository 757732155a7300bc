// Filters, sorts and groups the metrics.
import * as view from "../view.js";

const collator = new Intl.Collator("en", { numeric: true });

/** @param {string} metric A sort key: "loss" first, then names that contain it. */
const priority = (metric) => (/(^|\/)loss$/i.test(metric) ? 0 : /loss/i.test(metric) ? 1 : 2);

/** @param {string} metric */
const prefixOf = (metric) => metric.slice(0, metric.indexOf("/") + 1);

/**
 * The sorted metrics that match the filter, whose alternatives are separated by `|`.
 * @param {Iterable<string>} metrics
 */
export function matching(metrics) {
  const parts = (view.get("metrics") ?? "").toLowerCase().split("|").map((part) => part.trim()).filter(Boolean);
  return sorted([...metrics].filter((metric) => parts.length === 0 || parts.some((part) => metric.toLowerCase().includes(part))));
}

/** @param {Iterable<string>} metrics */
export const sorted = (metrics) =>
  [...metrics].sort((a, b) => priority(a) - priority(b) || collator.compare(prefixOf(a), prefixOf(b)) || collator.compare(a, b));

/**
 * Groups metrics by prefix, in the order of each group's first metric. Those without one go under "/".
 * @param {string[]} metrics
 */
export function grouped(metrics) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const metric of metrics) {
    const name = prefixOf(metric) || "/";
    if (!groups.get(name)?.push(metric)) groups.set(name, [metric]);
  }
  return groups;
}
