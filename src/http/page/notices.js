// The notices at the top of the page. Each has a sign and a word, so that none relies on its colour.
import { find, html, show } from "./dom.js";
import { formatDuration } from "./format.js";

/** @typedef {"critical" | "warning" | "info"} Severity */
/** @typedef {{key: string, severity: Severity, title: string, text?: string, remedy?: string,
 *   action?: {text: string, act: () => void}}} Notice */

const STYLES = {
  critical: { tone: "bad", sign: "✖", word: "Critical" },
  warning: { tone: "warn", sign: "▲", word: "Warning" },
  info: { tone: "muted", sign: "ⓘ", word: "Note" },
};
/** With many notices only this many are expanded, since more would push the runs off a phone's screen. */
const MAX_OPEN = 2;

/** @type {Record<"connection" | "runs" | "picks" | "hardware" | "sources", Notice[]>} */
const posted = { connection: [], runs: [], picks: [], hardware: [], sources: [] };

/** @param {Severity} severity */
export const toneOf = (severity) => STYLES[severity].tone;

/** @type {(severity: Severity, text: string) => Element} */
export function marked(severity, text) {
  const { tone, sign, word } = STYLES[severity];
  return html("b", { class: `marked ${tone}` }, html("span", { role: "img", "aria-label": word }, sign), " ", text);
}

/** Renders text between backticks as code. @param {string} text */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));

/** @param {number} seconds */
export const formatAge = (seconds) => formatDuration(seconds < 60 ? Math.max(1, Math.round(seconds)) : seconds - (seconds % 60));

/** @param {number} time in Unix seconds */
export const ago = (time) => `${formatAge(Date.now() / 1000 - time)} ago`;

/** @param {Notice} notice */
const line = ({ key, severity, title, text, remedy, action }) =>
  html(
    "div",
    { class: `problem ${toneOf(severity)}`, "data-key": key },
    marked(severity, title),
    " ",
    html("span", { class: "cause" }, ...withCode(text ?? "")),
    remedy !== undefined && html("span", { class: "remedy" }, " ", ...withCode(remedy)),
    action && html("button", { type: "button", value: key }, action.text),
  );

/** Replaces one part's notices. @type {(part: keyof typeof posted, notices: Notice[]) => void} */
export function post(part, notices) {
  posted[part] = notices;
  const rank = (/** @type {Notice} */ notice) => Object.keys(STYLES).indexOf(notice.severity);
  const all = Object.values(posted).flat().sort((a, b) => rank(a) - rank(b));
  const rest = all.length > MAX_OPEN + 1 ? all.splice(MAX_OPEN) : [];
  const summary = (/** @type {Notice} */ worst) => html("summary", {}, marked(worst.severity, `${rest.length} more`));
  show(find("#problems"), ...all.map(line), rest[0] && html("details", {}, summary(rest[0]), ...rest.map(line)));
}

/** @param {string} section A selector. Not an anchor link, because the URL's fragment holds the view. */
export const details = (section) => ({ text: "Details", act: () => find(section).scrollIntoView() });

find("#problems").addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) Object.values(posted).flat().find(({ key }) => key === target.value)?.action?.act();
});
