// The rows and headings of the table of runs.
import { html } from "../dom.js";
import { formatCount, formatDuration, formatNumber } from "../format.js";
import { colourOf, pickedRuns } from "../picked.js";
import * as view from "../view.js";
import { toneOf } from "./listing.js";
import { focusedId, pickedIds } from "./pick.js";

/**
 * @typedef {{run: string, label: string, state: string | null, reason: string, diverged: boolean, incomplete?: string,
 *   set_aside?: string,
 *   round: number | null, planned_rounds: number | null, seconds_left: number | null,
 *   metric: string | null, best: number | null, best_round: number | null, last: number | string | null,
 *   params: Record<string, number | string | boolean>}} Row
 * @typedef {import("./listing.js").Page<Row> & {metric: string | null, goal: "min" | "max" | null,
 *   metrics: string[], params: string[], states: Record<string, number>, suggested: string[]}} Board
 * @typedef {{sort: string, title: string, cell: (row: Row) => import("../dom.js").Child}} Column
 */

export const sortKey = () => view.get("sort")?.match(/^-?(best|last|run|state|round|left|params\/.*)$/s)?.[0] ?? "best";

/** @param {Row} row */
function state({ state, reason, diverged, incomplete, set_aside: setAside }) {
  const own = diverged
    ? html("span", { class: "mark bad", title: state }, "diverged")
    : state && html("span", { class: toneOf(state) }, reason && reason !== state ? `${state} (${reason})` : state);
  const [gap, title] = incomplete ? ["incomplete", incomplete] : ["values set aside", setAside];
  return title ? html("span", {}, own, " ", html("span", { class: "mark warn", title }, gap)) : own;
}

/** @param {Row} row */
function progress({ round, planned_rounds: planned }) {
  if (!planned) return round === null ? null : formatCount(round);
  const style = `--done:${Math.min(100, (100 * (round ?? 0)) / planned).toFixed(1)}%`;
  return html("span", { class: "progress", style }, `${formatCount(round ?? 0)} / ${formatCount(planned)}`);
}

/** @type {(row: Row, name: string) => Element | null} */
function param({ params }, name) {
  if (!Object.hasOwn(params, name)) return null;
  const value = params[name];
  const text = typeof value === "number" && !Number.isInteger(value) ? formatNumber(value, 7) : String(value);
  return html("span", { class: typeof value === "string" && "text", title: String(value) }, text);
}

/** @type {(board: Board) => Column[]} */
function columns({ metric, params, rows }) {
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
    { sort: "state", title: "State", cell: state },
    { sort: "best", title: "Best", cell: (row) => value(row, row.best, `at step ${row.best_round}`) },
    { sort: "last", title: "Last", cell: (row) => value(row, row.last, null) },
    { sort: "round", title: "Step", cell: progress },
    { sort: "left", title: "Left", cell: (row) => row.seconds_left !== null && formatDuration(row.seconds_left) },
    ...params.map((name) => ({ sort: `params/${name}`, title: short(name), cell: (/** @type {Row} */ row) => param(row, name) })),
  ];
  return all.filter(({ sort, cell }) => sortKey().replace(/^-/, "") === sort || rows.some(cell));
}

/** @param {{sort: string, title: string}} column */
function heading({ sort, title }) {
  const order = sortKey() === sort ? "ascending" : sortKey() === `-${sort}` ? "descending" : null;
  const button = html("button", { "data-set": "sort", value: order === "ascending" ? `-${sort}` : sort }, title);
  return html("th", { "data-key": sort, "aria-sort": order }, button);
}

/** @param {Board} board */
export function runsTable(board) {
  const [shown, picked, focus] = [columns(board), new Set(pickedIds()), focusedId()];
  const coloured = new Set(pickedRuns().map(({ run }) => run));
  /** @param {Row} row */
  function line(row) {
    const { run, label } = row;
    const style = picked.has(run) && coloured.has(run) && `color:${colourOf(run)}`;
    const box = html("input", { type: "checkbox", checked: picked.has(run), "aria-label": `Pick ${label}` });
    const name = html(
      "div",
      {},
      html("label", {}, box, html("span", { class: "swatch", style })),
      html("button", { class: "name", "data-do": "focus", title: run }, label),
      html("button", { class: "only", "data-do": "only", "aria-label": `Only ${label}` }, "only"),
    );
    const cells = shown.map(({ sort, cell }) => html("td", { "data-key": sort }, cell(row)));
    const marks = { class: row.diverged && "diverged", "aria-current": run === focus && "true" };
    return html("tr", { "data-key": run, ...marks }, html("td", {}, name), ...cells);
  }
  const headings = [{ sort: "run", title: "Run" }, ...shown].map(heading);
  return html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...board.rows.map(line)));
}
