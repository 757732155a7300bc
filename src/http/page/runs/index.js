// The runs, to search, sort and pick from. The server does the first two, and sends one page.
import { get, poll } from "../api.js";
import { html, show } from "../dom.js";
import { formatCount, plural } from "../format.js";
import { onPicked } from "../picked.js";
import * as view from "../view.js";
import { bindControls, inPlace, pageQuery, pager, searchBox, toneOf, watchUse } from "./listing.js";
import { MOST_PICKED, batches, onSuggested, pick, pickedIds, refreshPicked, suggest } from "./pick.js";
import { runsTable, sortKey } from "./table.js";

/** @typedef {import("./table.js").Board} Board */

const NOTABLE_STATES = ["running", "diverged", "failed"];

const query = () => ({ search: view.get("q"), metric: view.get("rank"), sort: sortKey(), ...pageQuery("row") });

/** @param {Board} board */
function controls({ metric, goal, metrics, total }) {
  const names = metric === null ? [] : [...new Set([...metrics, metric])];
  const options = names.map((name) => html("option", { value: name, selected: name === metric }, name));
  const turn = { "data-set": "rank", value: `${metric}:${goal === "min" ? "max" : "min"}`, title: "Which value is best" };
  return html(
    "div",
    { class: "controls" },
    html("h2", {}, "Runs"),
    total > 1 && searchBox("q", "Search runs", "Search, or lr<0.01"),
    metric !== null && html("select", { name: "rank", "aria-label": "Rank by" }, ...options),
    metric !== null && html("button", turn, goal === "min" ? "lowest" : goal === "max" ? "highest" : "no goal"),
  );
}

/** @param {Board} board */
function footer(board) {
  const { total, matching, states } = board;
  /** @param {string} state */
  function chip(state) {
    const isOn = view.get("q") === `state=${state}`;
    const attributes = { "data-key": state, "data-set": "q", value: isOn ? "" : `state=${state}`, "aria-pressed": String(isOn) };
    return html("button", { class: toneOf(state), ...attributes }, `${formatCount(states[state])} ${state}`);
  }
  const all = matching > MOST_PICKED ? `Pick first ${MOST_PICKED}` : `Pick all ${matching}`;
  return html(
    "div",
    { class: "foot controls" },
    html("span", { class: "count muted" }, `${pickedIds().length} of ${plural(total, "run")} picked`),
    html("button", { "data-key": "all", "data-do": "all", disabled: matching === 0 }, all),
    html("button", { "data-key": "none", "data-do": "none" }, "None"),
    ...NOTABLE_STATES.filter((state) => states[state]).map(chip),
    pager(board, "row"),
  );
}

/**
 * Keeps the rows that are shown in their places. Those that have left the page are asked for by name.
 * @type {(shown: Board, fresh: Board) => Promise<Board>}
 */
async function keptStill(shown, fresh) {
  const present = new Set(fresh.rows.map(({ run }) => run));
  const absent = batches(shown.rows.map(({ run }) => run).filter((run) => !present.has(run)));
  /** @type {Board[]} */
  const others = await Promise.all(absent.map((run) => get("board", { run, metric: view.get("rank") })));
  const rows = [fresh, ...others].flatMap(({ rows }) => rows);
  return { ...fresh, rows: inPlace(shown.rows, rows, ({ run }) => run) };
}

/** @param {KeyboardEvent} event */
function moveByArrow(event) {
  const from = /** @type {Element} */ (event.target);
  const row = from.closest("tbody tr");
  const to = event.key === "ArrowDown" ? row?.nextElementSibling : event.key === "ArrowUp" ? row?.previousElementSibling : null;
  const control = to?.querySelector(from.matches("button") ? `.${from.className}` : "input");
  if (!(control instanceof HTMLElement)) return;
  control.focus();
  event.preventDefault();
}

/** @param {HTMLElement} section */
export function start(section) {
  /** @type {Board | null} */
  let board = null;
  let shownQuery = "";
  let isAllWanted = false;
  const isInUse = watchUse(section);

  function draw() {
    if (!board) return;
    if (board.total === 0) return show(section, html("h2", {}, "Runs"), html("div", { class: "empty" }, "No run yet."));
    const rows = board.rows.length ? runsTable(board) : html("div", { class: "empty" }, "No run matches.");
    show(section, controls(board), html("div", { class: "scroll" }, rows), board.total > 1 && footer(board));
  }

  const refresh = poll(async () => {
    if (isAllWanted) {
      /** @type {Board} */
      const all = await get("board", { ...query(), offset: 0, limit: MOST_PICKED });
      isAllWanted = false;
      pick(all.rows.map(({ run }) => run));
    }
    const asked = query();
    /** @type {Board} */
    const fresh = await get("board", asked);
    const next = board && shownQuery === JSON.stringify(asked) && isInUse() ? await keptStill(board, fresh) : fresh;
    if (!isInUse()) suggest(fresh.suggested);
    if (next === board) return;
    [board, shownQuery] = [next, JSON.stringify(asked)];
    draw();
  });
  const refreshPick = poll(refreshPicked);

  view.subscribe(["q", "rank", "sort", "row"], refresh);
  view.subscribe(["run"], refreshPick);
  view.subscribe(["run", "focus"], draw);
  onSuggested(refreshPick);
  onPicked(draw);
  bindControls(section, ["row"]);
  section.addEventListener("keydown", moveByArrow);
  section.addEventListener("click", ({ target }) => {
    const control = /** @type {Element} */ (target).closest("button, input[type=checkbox]");
    const run = control?.closest("tr")?.dataset.key ?? "";
    const action = control?.getAttribute("data-do");
    if (control instanceof HTMLInputElement) pick(control.checked ? [...pickedIds(), run] : pickedIds().filter((id) => id !== run));
    else if (action === "focus") pick([...pickedIds(), run], run);
    else if (action === "only") pick([run]);
    else if (action === "none") pick([]);
    else if (action === "all") {
      isAllWanted = true;
      refresh();
    }
  });
}
