// The sources' states and skipped items, and the notice about a failing connection.
import { connection, get, onConnection, poll } from "../api.js";
import { html, show } from "../dom.js";
import { formatCount, plural } from "../format.js";
import { ago, details, formatAge, marked, post, withCode } from "../notices.js";

/**
 * @typedef {import("../notices.js").Notice} Notice
 * @typedef {{source: string, state: "up" | "starting" | "absent" | "down", message: string | null,
 *   last_success: number | null, gives_runs: boolean, warnings: string[],
 *   skipped: {reason: string, count: number, message: string}[]}} Source
 */

const NO_RUN_SOURCE =
  "No source of runs is given. Start swarmscope with `--runs.dir`, `--rounds.file`, `--manta.address` or " +
  "`--flower.address`, or try `swarmscope demo`.";
const STATES = { up: "✓ up", starting: "… starting", absent: "– nothing to read", down: "✖ down" };

/** @param {Source} source */
const ageOf = ({ state, last_success }) =>
  state === "down" && last_success !== null ? `Its data was last read ${ago(last_success)}.` : "";

/** @type {(source: Source) => Notice[]} */
function noticesOf(source) {
  const { source: key, state, message, gives_runs, skipped } = source;
  if (state === "down") return [{ key, severity: "critical", title: `${key} is down:`, text: `${message}. ${ageOf(source)}` }];
  if (!gives_runs) return [];
  if (state === "absent") return [{ key, severity: "info", title: `${key} has nothing to read yet:`, text: `${message}.` }];
  if (!skipped[0]) return [];
  const count = skipped.reduce((sum, reason) => sum + reason.count, 0);
  return [{ key, severity: "warning", title: `${key} skipped ${plural(count, "item")}:`, text: skipped[0].message, action: details("#sources") }];
}

/** @param {Source} source */
function row(source) {
  const { source: name, state, message, warnings, skipped } = source;
  const tone = state === "up" ? "good" : state === "down" ? "bad" : "muted";
  const details = [
    message !== null && html("div", {}, ...withCode(`${message}. ${ageOf(source)}`)),
    ...warnings.map((warning) => html("div", {}, marked("warning", "Partly failing:"), " ", warning)),
    ...skipped.map(({ reason, count, message: first }) =>
      html("div", {}, marked("warning", `${formatCount(count)} skipped (${reason.replaceAll("_", " ")}).`), " The first: ", ...withCode(first)),
    ),
  ];
  const cells = [html("b", {}, name), html("span", { class: tone }, STATES[state]), html("div", {}, ...details)];
  return html("div", { class: "source", "data-key": name }, ...cells);
}

/** The cause and the remedy. @type {(error: import("../api.js").ApiError) => [string, string]} */
function explain({ kind, status, message }) {
  if (status === 401) return ["swarmscope refuses this login.", "Reload the page, and enter a user and password from swarmscope's `--web.config.file`."];
  if (kind === "login") return ["Access is forbidden.", "Add this host name to `--web.allowed-hosts`, or check the proxy's rules."];
  if (kind === "silent") return ["swarmscope does not answer.", "Check that it is running, and the network or tunnel to it."];
  if (status === 502 || status === 504) return [`A proxy cannot reach swarmscope (${message}).`, "Check that swarmscope is running."];
  if (kind === "server") return [`The server answers with an error (${message}).`, "Read swarmscope's log, and the proxy's if there is one."];
  return [`swarmscope refuses a request (${message}).`, "If swarmscope was upgraded, reload the page."];
}

function showConnection() {
  const { error, ageSeconds } = connection();
  document.body.classList.toggle("stale", error !== null);
  if (!error) return post("connection", []);
  const [title, remedy] = explain(error);
  const text = ageSeconds === null ? "Nothing has been read." : `These figures are ${formatAge(ageSeconds)} old.`;
  post("connection", [{ key: "connection", severity: "critical", title, text, remedy }]);
}

/** @param {HTMLElement} section */
export function start(section) {
  poll(async () => {
    /** @type {Source[]} */
    const sources = await get("sources");
    const hint = !sources.some((source) => source.gives_runs) && html("div", { class: "empty" }, ...withCode(NO_RUN_SOURCE));
    show(section, html("h2", {}, "Sources"), ...sources.map(row), hint);
    post("sources", sources.flatMap(noticesOf));
  });
  onConnection(showConnection);
}
