// A run's verdict, and its findings with their stacks and advice.
import { html } from "../dom.js";
import { withCode } from "../notices.js";

/**
 * @typedef {import("./tables.js").Why} Why
 * @typedef {{cause: string, detail: string, advice: string, share: number | null,
 *   line: string | null, source: string | null, stack: string[]}} Finding
 */

/** @type {Record<string, string>} */
const TONES = { failed: "bad", hung: "bad", diverged: "bad", slow: "warn", stopped: "warn", healthy: "good" };
const MAX_FRAMES = 5;
const MAX_OPEN = 2;
const MIN_SHARE = 0.005;

/** @param {Finding} finding The job's own line is shown even where many of a library's frames lie below it. */
function stackOf({ stack, line, source }) {
  const innermost = stack.slice(-MAX_FRAMES);
  const frames = line === null || innermost.includes(line) || (!source && stack.length === 0) ? innermost : [line, ...innermost];
  const shown = frames.map((frame, at) =>
    at === frames.lastIndexOf(line ?? "") ? html("b", {}, `${frame}\n${source ? `    ${source}\n` : ""}`) : `${frame}\n`,
  );
  return shown.length > 0 && html("pre", {}, ...shown);
}

/** @param {Finding} finding */
const savingOf = ({ share }) =>
  share !== null && share >= MIN_SHARE && html("span", { class: "muted" }, ` Fixing it would save ${Math.round(100 * share)}% of the time.`);

/** @type {(finding: Finding, showsDetail: boolean) => Element} */
const block = (finding, showsDetail) =>
  html(
    "div",
    { class: "finding", "data-key": finding.cause },
    showsDetail && html("p", {}, ...withCode(finding.detail)),
    stackOf(finding),
    html("p", { class: "advice" }, html("b", {}, "Try: "), ...withCode(`${finding.advice}.`), savingOf(finding)),
  );

/** @param {Why} why */
export function verdictOf({ verdict, findings, finding }) {
  const sentence = findings[0]?.detail ?? finding?.sentence;
  if (sentence === undefined && verdict === "unknown") return [];
  const mark = html("span", { class: `mark ${TONES[verdict] ?? "muted"}` }, verdict);
  const blocks = findings.slice(0, MAX_OPEN).map((own, at) => block(own, at > 0));
  return [html("p", { class: "verdict" }, mark, ...withCode(sentence ?? "")), ...blocks];
}

/** @param {Why} why Shows the minor findings and the notes. */
export function notesOf({ findings, finding, notes }) {
  const lesser = findings.slice(MAX_OPEN).map((own) => block(own, true));
  const texts = notes.filter((text) => findings.length > 0 || text !== finding?.sentence).map((text) => html("p", {}, ...withCode(text)));
  const title = lesser.length > 0 ? `${lesser.length} more finding${lesser.length > 1 ? "s" : ""}, and notes` : "Notes";
  return lesser.length + texts.length > 0 && html("details", { class: "more" }, html("summary", {}, title), ...lesser, ...texts);
}
