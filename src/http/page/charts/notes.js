// The notes below a chart, such as on NaNs and omitted values.
import { formatCount, plural } from "../format.js";
import { pickedUnit } from "../picked.js";
import { formatX } from "./axes.js";

/** @typedef {{tone: string, text: string}} Note */

const MAX_NAMED = 2;

/** @param {string[]} items */
const few = (items) =>
  items.slice(0, MAX_NAMED).join(", ") + (items.length > MAX_NAMED ? ` and ${items.length - MAX_NAMED} more` : "");

/** @type {(line: import("./data.js").Line, isByTime: boolean) => string[]} */
function nonFinite({ series, curve, start, end }, isByTime) {
  const at = curve.value.findIndex((value, at) => at >= start && at < end && typeof value === "string");
  if (at < 0) return [];
  const where = isByTime && series.kind === "group" ? formatX(curve.x[at], true) : `${pickedUnit()} ${formatCount(curve.round[at])}`;
  const more = curve.non_finite > 1 ? ` (${formatCount(curve.non_finite)} values in all)` : "";
  return [`${curve.value[at]} in ${series.title} at ${where}${more}`];
}

/** @type {(lines: import("./data.js").Line[], isLog: boolean, isByTime: boolean) => Note[]} */
export function notesOn(lines, isLog, isByTime) {
  /** @type {(holds: (line: (typeof lines)[0]) => unknown) => string[]} */
  const titles = (holds) => lines.filter(holds).map(({ series }) => series.title);
  const broken = lines.flatMap((line) => nonFinite(line, isByTime));
  const leftOut = isLog ? lines.reduce((sum, { curve }) => sum + curve.not_positive, 0) : 0;
  const untimed = titles(({ curve, series }) => isByTime && !curve.timed && series.kind !== "highest");
  const partlyTimed = titles(({ curve }) => isByTime && curve.timed && (curve.untimed || curve.untimed_runs));
  const [means, others] = [true, false].map((isGroup) => lines.filter(({ series }) => (series.kind === "group") === isGroup));
  const isEmpty = lines.length > untimed.length && lines.every(({ start, end }) => start === end);
  const notes = [
    broken.length > 0 && { tone: "bad", text: `${few(broken)}.` },
    leftOut > 0 && { tone: "warn", text: `Log scale leaves out ${plural(leftOut, "value")} of zero or less.` },
    untimed.length > 0 && { tone: "warn", text: `Not drawn, since their values have no times: ${few(untimed)}.` },
    partlyTimed.length > 0 && { tone: "warn", text: `Values without a time are left out of ${few(partlyTimed)}, and 0 s is the first value that has a time.` },
    means.length > 0 && { tone: "muted", text: "Mean ± standard deviation." },
    means.some(({ partial }) => partial.size > 0) && { tone: "muted", text: "Dashed where not all of a group's runs have values." },
    means.length > 0 && others.length > 0 && { tone: "muted", text: "Diverged runs are dotted, and left out of the means." },
    others.some(({ partial }) => partial.size > 0) && { tone: "muted", text: "○ Not everyone has reported." },
    others.some(({ series, curve }) => series.kind === "highest" && curve.x.length > 0) && { tone: "muted", text: "Solid: the median over the ranks. Dotted: the highest." },
    isEmpty && { tone: "muted", text: "No value was logged in this range." },
  ];
  return notes.filter((note) => note !== false);
}
