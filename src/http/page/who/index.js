// "Who and why": the focused run's verdict and participants, and the nodes outside that run.
import { ApiError, get, poll } from "../api.js";
import { html, show } from "../dom.js";
import { formatNumber, plural } from "../format.js";
import { bindControls, inPlace, pageQuery, pager, searchBox, watchUse } from "../runs/listing.js";
import { focusedId } from "../runs/pick.js";
import * as view from "../view.js";
import { keyOf, membersTable, workersTable } from "./tables.js";
import { legendOfMembers, timeOfRun } from "./time.js";
import { notesOf, verdictOf } from "./verdict.js";

/** @typedef {import("./tables.js").Why} Why */
/** @typedef {import("../runs/listing.js").Page<import("./tables.js").Worker>} Workers */

const MAX_ROWS = 1000;

/**
 * A run that a link names may be gone, or not read yet.
 * @type {(query: import("../api.js").Query) => Promise<Why | null>}
 */
const getWhy = (query) =>
  get("why", query).catch((error) => (error instanceof ApiError && error.status === 404 ? null : Promise.reject(error)));

/** @type {(shown: Why | null, fresh: Why | null) => boolean} Whether a row has gained a mark. */
function hasNewMarks(shown, fresh) {
  const marks = (/** @type {Why | null} */ why) => why?.rows.flatMap((row) => row.marks.map((mark) => `${keyOf(row)} ${mark}`)) ?? [];
  const known = new Set(marks(shown));
  return marks(fresh).some((mark) => !known.has(mark));
}

/** @param {Why} why */
function members(why) {
  const { reports, gpu_hours: hours } = why.summary;
  const facts = [
    plural(why.total, why.has_ranks ? "rank" : "participant"),
    reports !== null && `${plural(reports, "report")} in the last round`,
    hours !== undefined && `${formatNumber(hours, 3)} GPU-hours`,
  ];
  return html(
    "div",
    { id: "members" },
    ...verdictOf(why),
    timeOfRun(why),
    html("div", { class: "scroll", tabindex: 0 }, membersTable(why)),
    legendOfMembers(why.rows),
    html("div", { class: "foot controls" }, html("span", { class: "muted" }, facts.filter(Boolean).join(" · ")), pager(why, "member")),
    notesOf(why),
  );
}

/** @type {(workers: Workers, hasHeading: boolean) => Element} */
const others = (workers, hasHeading) =>
  html(
    "div",
    { id: "workers" },
    hasHeading && html("h2", {}, "Other nodes, workers and waiting jobs"),
    html("div", { class: "scroll", tabindex: 0 }, workersTable(workers.rows)),
    html("div", { class: "foot controls" }, pager(workers, "worker")),
  );

/** @param {HTMLElement} section */
export function start(section) {
  /** @type {{asked: string, why: Why | null, workers: Workers} | null} */
  let shown = null;
  const isInUse = watchUse(section);

  const refresh = poll(async () => {
    const query = { run: focusedId(), search: view.get("who") };
    const asked = JSON.stringify([query, view.get("member"), view.get("worker")]);
    /** @type {[Why | null, Workers]} */
    let [why, workers] = await Promise.all([
      query.run === undefined ? null : getWhy({ ...query, ...pageQuery("member") }),
      get("workers", { ...query, ...pageQuery("worker") }),
    ]);
    if (why === shown?.why && workers === shown.workers) return;
    if (asked === shown?.asked && isInUse() && !hasNewMarks(shown.why, why)) {
      // Visible rows may have moved to another page, so fetch more rows to get their new values.
      const wider = why && why.matching > why.rows.length ? await getWhy({ ...query, limit: MAX_ROWS }) : null;
      why &&= { ...why, rows: inPlace(shown.why?.rows ?? [], [...why.rows, ...(wider?.rows ?? [])], keyOf) };
      workers = { ...workers, rows: inPlace(shown.workers.rows, workers.rows, keyOf) };
    }
    shown = { asked, why, workers };
    const run = why?.total ? why : null;
    section.hidden = !run && workers.total === 0;
    const title = run ? ["Who and why ", html("span", { class: "muted" }, run.label)] : ["Nodes, workers and waiting jobs"];
    show(
      section,
      html("div", { class: "controls" }, html("h2", {}, ...title), searchBox("who", "Search participants", "Search")),
      run && members(run),
      workers.total > 0 && others(workers, run !== null),
    );
  });

  view.subscribe(["run", "focus", "who", "member", "worker"], refresh);
  bindControls(section, ["member", "worker"]);
}
