// Bars of where the time goes: for each rank or participant, and for a job over its attempts.
import { colourIn } from "../colours.js";
import { html } from "../dom.js";
import { formatDuration, plural } from "../format.js";

/**
 * @typedef {import("./tables.js").Member} Member
 * @typedef {Record<string, number>} Parts Seconds by use.
 */

const GREY = "#9aa1b0";
/** Slots of the page's colours. Parts that mean the same have one colour, and waiting is grey. @type {Record<string, number>} */
const SLOTS = {
  ...{ forward: 0, compute: 0, training: 0, backward: 8, optimizer: 2, data: 1, download: 1, upload: 3, checkpoint: 3 },
  ...{ other: 7, evaluation: 2, start_up: 8, hung: 6, lost: 4, restart: 5 },
};
/** @type {Record<string, string>} */
const WORDS = { start_up: "start-up", checkpoint: "saving", lost: "lost steps", restart: "restarts" };
const MIN_NAMED_SHARE = 0.005;

/** @param {string} part */
const style = (part) => `color:${Object.hasOwn(SLOTS, part) ? colourIn(SLOTS[part]) : GREY}`;

/** @param {Parts} parts */
const sum = (parts) => Object.values(parts).reduce((all, seconds) => all + seconds, 0);

/** @type {(parts: Parts, whole: number) => Element} `whole` seconds fill its width. */
function bar(parts, whole) {
  const used = Object.entries(parts).filter(([, seconds]) => seconds > 0);
  const texts = used.map(([part, seconds]) => `${WORDS[part] ?? part} ${formatDuration(seconds)}`);
  const pieces = used.map(([part, seconds], at) =>
    html("span", { "data-key": part, title: texts[at], style: `${style(part)};width:${((100 * seconds) / whole).toFixed(2)}%` }),
  );
  return html("div", { class: "bar", role: "img", "aria-label": texts.join(", ") }, ...pieces);
}

/** @type {(items: [part: string, figure: string][]) => Element} */
const legend = (items) =>
  html(
    "div",
    { class: "parts" },
    ...items.map(([part, figure]) => html("span", { "data-key": part }, html("span", { class: "swatch", style: style(part) }), `${WORDS[part] ?? part}${figure}`)),
  );

/** @param {Member} row */
const partsOf = (row) => row.phases ?? row.seconds ?? {};

/** @type {(rows: Member[]) => (row: Member) => Element | false} All bars have one scale. */
export function memberBars(rows) {
  const longest = Math.max(...rows.map(partsOf).map(sum));
  return (row) => sum(partsOf(row)) > 0 && bar(partsOf(row), longest);
}

/** @param {Member[]} rows */
export function legendOfMembers(rows) {
  const parts = [...new Set(rows.flatMap((row) => Object.keys(partsOf(row))))].filter((part) => rows.some((row) => partsOf(row)[part] > 0));
  return parts.length > 0 && legend(parts.map((part) => [part, ""]));
}

/** @param {import("./tables.js").Why} why */
export function timeOfRun({ time, goodput, attempts }) {
  if (!time || goodput === null) return null;
  const whole = sum(time);
  /** @param {number} share */
  const percent = (share) => `${Math.round(100 * share)}%`;
  const named = Object.entries(time).filter(([, seconds]) => seconds / whole >= MIN_NAMED_SHARE);
  const title = `${formatDuration(whole)} in ${plural(attempts ?? 1, "attempt")}, with a goodput of ${percent(goodput)}`;
  return html("div", { class: "run-time" }, html("div", { class: "muted" }, title), bar(time, whole), legend(named.map(([part, seconds]) => [part, ` ${percent(seconds / whole)}`])));
}
