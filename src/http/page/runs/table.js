// The rows and headings of the table of runs.
import { html } from "../dom.js";
import { capitalise, formatCount, formatDuration, formatNumber, plural, shortenNames } from "../format.js";
import { colourOf, pickedEntries } from "../picked.js";
import * as view from "../view.js";
import { tabIndexOf, toneOf } from "./listing.js";
import { focusedId, pickedIds } from "./pick.js";

/**
 * @typedef {{metric: string, count: number, first_round: number}} LossAnomaly
 * @typedef {{run: string, label: string, state: string | null, reason: string, diverged: boolean, verdict: string,
 *   incomplete?: string, set_aside?: string, non_finite?: LossAnomaly, spikes?: LossAnomaly,
 *   round: number | null, planned_rounds: number | null, seconds_left: number | null,
 *   metric: string | null, best: number | null, best_round: number | null, last: number | string | null,
 *   params: Record<string, number | string | boolean>}} Row
 * @typedef {import("./listing.js").Page<Row> & {metric: string | null, goal: "min" | "max" | null, unit: string,
 *   metrics: string[], params: string[], groupable: string[], states: Record<string, number>, suggested: string[],
 *   troubles: import("./troubles.js").Trouble[], hint?: string,
 *   groups?: import("./listing.js").Page<import("./groups.js").Group>}} Board
 * @typedef {{sort: string, title: string, cell: (row: Row) => import("../dom.js").Child}} Column
 */

const MAX_PARAM_LENGTH = 24;

export const sortKey = () => view.get("sort")?.match(/^-?(best|last|run|state|round|left|params\/.*)$/s)?.[0] ?? "best";

/** @type {(tone: string, text: string, title?: string | null) => Element} */
export const mark = (tone, text, title) => html("span", { class: `mark ${tone}`, title }, text);

/** @type {(row: Row, unit: string) => Element | null} */
function state({ state, reason, diverged, verdict, incomplete, set_aside: setAside, non_finite: nonFinite, spikes }, unit) {
  const trouble = ["hung", "failed", "diverged"].includes(verdict) ? verdict : diverged && "diverged";
  /** @type {(anomaly: LossAnomaly | undefined, noun: string) => Element | undefined} */
  const counted = (anomaly, noun) =>
    anomaly && mark("warn", plural(anomaly.count, noun), `In ${anomaly.metric}, first at ${unit} ${formatCount(anomaly.first_round)}`);
  const plain = reason && reason !== state ? `${state} (${reason})` : state;
  const marks = [
    trouble ? mark("bad", trouble, state) : state && html("span", { class: verdict === "slow" ? "muted" : toneOf(state) }, plain),
    verdict === "slow" && mark("warn", "slow"),
    !diverged && counted(nonFinite, "NaN"),
    counted(spikes, "spike"),
    incomplete ? mark("warn", "incomplete", incomplete) : setAside && mark("warn", "values set aside", setAside),
  ].filter(Boolean);
  return marks.length > 0 ? html("span", { class: "marks" }, ...marks) : null;
}

/** @param {Row} row */
function progress({ round, planned_rounds: planned }) {
  if (!planned) return round === null ? null : formatCount(round);
  const style = `--done:${Math.min(100, (100 * (round ?? 0)) / planned).toFixed(1)}%`;
  return html("span", { class: "progress", style }, `${formatCount(round ?? 0)} / ${formatCount(planned)}`);
}

/** @type {(rows: Row[], name: string) => Column["cell"]} */
function param(rows, name) {
  const values = rows.flatMap(({ params }) => (Object.hasOwn(params, name) ? String(params[name]) : []));
  const shortened = new Map(shortenNames(values, MAX_PARAM_LENGTH).map((text, at) => [values[at], text]));
  return ({ params }) => {
    if (!Object.hasOwn(params, name)) return null;
    const value = params[name];
    const text = typeof value === "number" && !Number.isInteger(value) ? formatNumber(value, 7) : shortened.get(String(value));
    return html("span", { class: typeof value === "string" && "text", title: String(value) }, text);
  };
}

/** @type {(board: Board) => Column[]} */
function columns({ metric, params, rows, unit }) {
  /** @type {(row: Row, value: number | string | null, title: string | null) => Element | false} */
  const value = (row, value, title) =>
    value !== null &&
    html(
      "span",
      { class: typeof value === "string" && "bad", title },
      formatNumber(value),
      row.metric !== metric && html("small", { class: "muted" }, ` ${row.metric}`),
    );
  /** @param {string} name */
  const end = (name) => name.slice(name.lastIndexOf("/") + 1);
  /** @param {string} name */
  const short = (name) => (params.filter((other) => end(other) === end(name)).length === 1 ? end(name) : name);
  /** @type {Column[]} */
  const all = [
    { sort: "state", title: "State", cell: (row) => state(row, unit) },
    { sort: "best", title: "Best", cell: (row) => value(row, row.best, `at ${unit} ${row.best_round}`) },
    { sort: "last", title: "Last", cell: (row) => value(row, row.last, null) },
    { sort: "round", title: capitalise(unit), cell: progress },
    { sort: "left", title: "Left", cell: (row) => row.seconds_left !== null && formatDuration(row.seconds_left) },
    ...params.map((name) => ({ sort: `params/${name}`, title: short(name), cell: param(rows, name) })),
  ];
  return all.filter(({ sort, cell }) => sortKey().replace(/^-/, "") === sort || rows.some(cell));
}

/** @param {{sort: string, title: string}} column */
export function heading({ sort, title }) {
  const order = sortKey() === sort ? "ascending" : sortKey() === `-${sort}` ? "descending" : null;
  const button = html("button", { "data-set": "sort", value: order === "ascending" ? `-${sort}` : sort }, title);
  return html("th", { "data-key": sort, "aria-sort": order }, button);
}

/** @param {Board} board */
export function runsTable(board) {
  const [shown, picked, focus] = [columns(board), new Set(pickedIds()), focusedId()];
  const coloured = new Set(pickedEntries().map(({ key }) => key));
  /** @type {(row: Row, at: number) => Element} */
  function line(row, at) {
    const { run, label } = row;
    const tabindex = tabIndexOf(at);
    const style = picked.has(run) && coloured.has(run) && `color:${colourOf(run)}`;
    const box = html("input", { type: "checkbox", tabindex, checked: picked.has(run), "aria-label": `Pick ${label}` });
    const name = html(
      "div",
      {},
      html("label", {}, box, html("span", { class: "swatch", style })),
      html("button", { class: "name", tabindex, "data-do": "focus", title: run }, label),
      html("button", { class: "only", tabindex, "data-do": "only", "aria-label": `Only ${label}` }, "only"),
    );
    const cells = shown.map(({ sort, cell }) => html("td", { "data-key": sort }, cell(row)));
    const marks = { class: (row.diverged || ["hung", "failed"].includes(row.verdict)) && "troubled-run", "aria-current": run === focus && "true" };
    return html("tr", { "data-key": run, ...marks }, html("td", {}, name), ...cells);
  }
  const headings = [{ sort: "run", title: "Run" }, ...shown].map(heading);
  return html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...board.rows.map(line)));
}
