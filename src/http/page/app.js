// Polls the API and shows what it says.
import { Chart } from "./chart.js";
import { find, formatNumber, html, show, table } from "./dom.js";
import { tiles } from "./hardware.js";

/**
 * @typedef {{run: string, source: string, name: string, state: string | null,
 *   reason: string | null, round: number | null, reports: number | null,
 *   round_seconds: number | null, wait_seconds: number | null, gpu_hours?: number,
 *   values: Record<string, number | string>}} Run
 * @typedef {{participant: string, run?: string, hostname: string | null, task: string | null,
 *   state: string | null, job: string | null, reason: string | null,
 *   lag_seconds: number | null, timed_rounds: number | null, finished_last: number | null,
 *   waited_for_seconds: number | null, is_straggler: boolean}} ListedNode
 * @typedef {{source: string, state: string, message: string | null}} Source
 */

const POLL_MILLISECONDS = 2000;
const MOST_ROWS = 500;
const COLOURS = 6;
const BATCH_STATES = ["queued", "held", "started", "connected"];
const TONES = new Map([
  ...["up", "running", "online", "connected"].map((state) => /** @type {const} */ ([state, "good"])),
  ...["down", "failed", "offline", "held", "straggler", "hung", "killed"].map((state) => /** @type {const} */ ([state, "bad"])),
]);

const chart = new Chart(find("#chart"));
const metricMenu = /** @type {HTMLSelectElement} */ (find("#metric"));
const logSwitch = /** @type {HTMLInputElement} */ (find("#log"));
/** @type {Run[]} */
let runs = [];
/** @type {Set<string> | null} The newest run is followed until the user chooses. */
let chosenRuns = null;
let chosenMetric = "";
/** @type {import("./chart.js").Line[]} */
let lines = [];
let newestRequest = 0;

/** @type {(path: string, query?: Record<string, string>) => string} */
const apiUrl = (path, query = {}) => `api/v1/${path}?${new URLSearchParams(query)}`;

/** @type {(path: string, query?: Record<string, string>) => Promise<any>} */
async function get(path, query) {
  const reply = await fetch(apiUrl(path, query), { signal: AbortSignal.timeout(15000) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return reply.json();
}

/** @type {(state: string | null, text?: string | null) => Element | null} */
const badge = (state, text = state) =>
  state === null ? null : html("span", { class: TONES.get(state) ?? "muted" }, `● ${text}`);

/** @param {number | null} value */
function seconds(value) {
  if (value === null) return null;
  const isShort = Math.abs(value) >= 5e-5 && Math.abs(value) < 0.1;
  return isShort ? `${(value * 1000).toFixed(1)} ms` : `${value.toFixed(2).replace(/^-(0\.00)$/, "$1")} s`;
}

/** @param {Run} run */
const title = (run) => (run.name && run.source !== "ranks" ? `${run.name} · ${run.run.slice(0, 8)}` : run.run);

/** @type {(parent: Element, headings: string[], rows: (Node | string | null)[][]) => void} */
function showTable(parent, headings, rows) {
  const more = rows.length - MOST_ROWS;
  const note = more > 0 ? [html("div", { class: "empty" }, `${more} more are in the API.`)] : [];
  show(parent, table(headings, rows.slice(0, MOST_ROWS)), ...note);
}

const plottedRuns = () => runs.filter((run, at) => chosenRuns?.has(run.run) ?? at === 0);

async function showRuns() {
  find("#no-runs").hidden = runs.length > 0;
  find("#with-runs").hidden = runs.length === 0;
  const plotted = plottedRuns();
  const metrics = [...new Set(plotted.flatMap((run) => Object.keys(run.values)))].sort();
  const loss = metrics.find((name) => name === "loss") ?? metrics.find((n) => n.includes("loss"));
  const pace = metrics.find((name) => name === "step_seconds");
  const metric = metrics.includes(chosenMetric) ? chosenMetric : (loss ?? pace ?? metrics[0] ?? "");
  show(metricMenu, ...metrics.map((name) => html("option", { value: name }, name)));
  if (metricMenu.value !== metric) metricMenu.value = metric;

  const rows = runs.map((run) => {
    const box = { type: "checkbox", value: run.run, ...(plotted.includes(run) && { checked: "" }) };
    const csv = { href: apiUrl("rounds", { run: run.run, format: "csv" }), download: "rounds.csv" };
    const why = run.reason && run.reason !== run.state ? ` (${run.reason})` : "";
    return [
      html("label", {}, html("input", box), " ", title(run)),
      badge(run.state, `${run.state}${why}`),
      run.round?.toString() ?? null,
      Object.hasOwn(run.values, metric) ? formatNumber(run.values[metric]) : null,
      run.reports?.toString() ?? null,
      seconds(run.round_seconds),
      seconds(run.wait_seconds),
      run.gpu_hours?.toPrecision(3) ?? null,
      html("a", csv, "CSV"),
    ];
  });
  const headings = ["Run", "State", "Round", metric, "Reports", "Round time", "Spent waiting", "GPU-hours", ""];
  showTable(find("#runs"), headings, rows);

  const request = ++newestRequest;
  const curves = await Promise.all(plotted.map((run) => get("curve", { run: run.run, metric })));
  if (request !== newestRequest) return;
  lines = plotted.map((run, at) => ({
    title: title(run),
    colour: `line${at % COLOURS}`,
    points: curves[at],
  }));
  drawChart();
}

const drawChart = () => chart.draw(lines, logSwitch.checked);

/** @param {ListedNode[]} nodes */
function showNodes(nodes) {
  const isWorker = (/** @type {ListedNode} */ node) => BATCH_STATES.includes(node.state ?? "");
  const latestFirst = nodes.filter((node) => !isWorker(node));
  // Only where the list is cut, since rows that move are hard to read.
  if (latestFirst.length > MOST_ROWS) {
    latestFirst.sort((a, b) => (b.lag_seconds ?? 0) - (a.lag_seconds ?? 0));
  }
  const workers = nodes.filter(isWorker);
  find("#participants").hidden = latestFirst.length === 0;
  find("#workers").hidden = workers.length === 0;
  showTable(
    find("#participants div"),
    ["Participant", "Run", "Task", "Lag", "Finished last", "Others waited", "State", "Host", "Reason"],
    latestFirst.map((n) => [
      n.participant,
      n.run ?? null,
      n.task,
      n.is_straggler ? badge("straggler", `${seconds(n.lag_seconds)}, straggler`) : seconds(n.lag_seconds),
      n.timed_rounds === null ? null : `${n.finished_last} of ${n.timed_rounds}`,
      seconds(n.waited_for_seconds),
      badge(n.state),
      n.hostname,
      n.reason,
    ]),
  );
  showTable(
    find("#workers div"),
    ["Name", "State", "Host", "Job", "Reason"],
    workers.map((n) => [n.participant, badge(n.state), n.hostname, n.job, n.reason]),
  );
}

/** @type {(tone: string, text: string) => Element} */
const problem = (tone, text) => html("div", { class: `problem ${tone}` }, text);

async function refresh() {
  /** @type {[Run[], ListedNode[], Source[], import("./hardware.js").Hardware]} */
  const [listed, nodes, sources, hardware] = await Promise.all([
    get("runs"),
    get("nodes"),
    get("sources"),
    get("hardware"),
  ]);
  runs = listed;
  find("#hostname").textContent = hardware.hostname;
  show(find("#tiles"), ...tiles(hardware));
  showNodes(nodes);
  const rows = sources.map((one) => [one.source, badge(one.state), one.message]);
  showTable(find("#sources div"), ["Source", "State", "Detail"], rows);
  const down = sources.filter((one) => one.state === "down");
  show(
    find("#problems"),
    ...down.map((one) => problem("bad", `${one.source} is down: ${one.message}`)),
    ...hardware.warnings.map((warning) => problem("warn", `Warning: ${warning}`)),
  );
  await showRuns();
}

function showOutage() {
  const text = "swarmscope does not answer, so these figures are old. Check that it is running.";
  show(find("#problems"), problem("bad", text));
}

async function poll() {
  if (!document.hidden) await refresh().catch(showOutage);
  setTimeout(poll, POLL_MILLISECONDS);
}

find("#runs").addEventListener("change", (event) => {
  const box = /** @type {HTMLInputElement} */ (event.target);
  chosenRuns = new Set(plottedRuns().map((run) => run.run));
  chosenRuns[box.checked ? "add" : "delete"](box.value);
  showRuns().catch(showOutage);
});
metricMenu.addEventListener("change", () => {
  chosenMetric = metricMenu.value;
  showRuns().catch(showOutage);
});
logSwitch.addEventListener("change", drawChart);
addEventListener("resize", drawChart);
poll();
