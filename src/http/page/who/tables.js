// The tables of a run's participants or ranks, and of the nodes outside it.
import { html } from "../dom.js";
import { formatCount, formatDuration, formatNumber, shortenNames } from "../format.js";
import { toneOf } from "../runs/listing.js";
import { memberBars } from "./time.js";

/**
 * @typedef {{participant: string, hostname: string | null, task: string | null, state: string | null,
 *   job: string | null, reason: string | null, lag_seconds: number | null, timed_rounds: number | null,
 *   finished_last: number | null, waited_for_seconds: number | null, failures: number,
 *   seconds?: Record<string, number>}} Worker
 * @typedef {Worker & {label: string, marks: string[], round: number | null,
 *   values: (number | string | null)[], phases?: Record<string, number>}} Member
 * @typedef {import("../runs/listing.js").Page<Member> & {label: string, has_ranks: boolean, columns: string[],
 *   summary: {reports: number | null, gpu_hours?: number}, verdict: string, findings: import("./verdict.js").Finding[],
 *   finding: {sentence: string} | null, notes: string[], time: Record<string, number> | null, goodput: number | null,
 *   attempts: number | null}} Why
 */
/**
 * @template Row
 * @typedef {[string, (row: Row) => import("../dom.js").Child]} Column
 */

const MILD_MARKS = ["high loss", "was slow"];
const MAX_NAME_LENGTH = 16;
const PARTS = ["Download", "Queue", "Compute", "Upload"];

/** @param {Worker} row */
export const keyOf = (row) => `${row.participant} ${row.job}`;

/** @param {number | null} value */
const seconds = (value) => (value === null ? null : formatDuration(value));

/** @type {(title: string) => Column<Member>} */
const part = (title) => [title, (row) => seconds(row.seconds?.[title.toLowerCase()] ?? null)];

/** @param {Worker} row */
const state = ({ state }) => state && html("span", { class: toneOf(state) }, state);

/** @param {Worker} row */
const reason = ({ reason }) => reason && html("span", { class: "reason" }, reason);

/**
 * Leaves out the columns that no row has a value in.
 * @type {<Row extends Worker>(rows: Row[], columns: Column<Row>[]) => Element}
 */
function table(rows, columns) {
  if (rows.length === 0) return html("div", { class: "empty" }, "Nothing matches the search.");
  const used = columns.filter(([, cell]) => rows.some(cell));
  const lines = rows.map((row) => html("tr", { "data-key": keyOf(row) }, ...used.map(([, cell]) => html("td", {}, cell(row)))));
  const headings = used.map(([title]) => html("th", {}, title));
  return html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...lines));
}

/** @param {Why} why */
export function membersTable({ rows, columns, has_ranks }) {
  const labels = shortenNames(rows.map(({ label }) => label), MAX_NAME_LENGTH);
  /** @param {Member} row */
  function name(row) {
    const { participant, marks } = row;
    const badges = marks.map((mark) => html("span", { class: `mark ${MILD_MARKS.includes(mark) ? "warn" : "bad"}` }, mark));
    const own = html("span", { title: participant }, labels[rows.indexOf(row)]);
    return html("div", { class: "member" }, own, ...badges, reason(row));
  }
  /** @type {(title: string, at: number) => Column<Member>} */
  const values = (title, at) => [
    has_ranks ? title.replace("_seconds", " a step") : title,
    ({ values: { [at]: value } }) => {
      if (typeof value === "string") return html("span", { class: "bad" }, value);
      return value === null || has_ranks ? seconds(value) : formatNumber(value);
    },
  ];
  return table(rows, [
    [has_ranks ? "Rank" : "Participant", name],
    ["State", state],
    [has_ranks ? "Time of a step" : "Time of a round", memberBars(rows)],
    ...columns.map(values).slice(0, 1),
    ["Lag", (row) => seconds(row.lag_seconds)],
    ...columns.map(values).slice(1),
    ...PARTS.map(part),
    ["Task", (row) => row.task],
    [has_ranks ? "Step" : "Round", (row) => row.round !== null && formatCount(row.round)],
    ["Finished last", (row) => row.timed_rounds !== null && `${row.finished_last} of ${row.timed_rounds}`],
    ["Others waited", (row) => seconds(row.waited_for_seconds)],
    ["Failures", (row) => row.failures > 0 && formatCount(row.failures)],
    ["Host", (row) => row.hostname !== row.label && row.hostname],
    ["Id", (row) => row.participant !== row.label && row.participant],
  ]);
}

/** @param {Worker[]} rows */
export const workersTable = (rows) =>
  table(rows, [
    ["Name", (row) => row.participant],
    ["State", state],
    ["Reason", reason],
    ["Task", (row) => row.task],
    ["Host", (row) => row.hostname],
    ["Job", (row) => row.job],
  ]);
