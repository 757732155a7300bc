// The table of runs, to search, sort and pick from. The server searches, sorts and sends one page.
import { get, poll } from "../api.js";
import { html, show } from "../dom.js";
import { formatCount, plural } from "../format.js";
import { withCode } from "../notices.js";
import { onPicked } from "../picked.js";
import * as view from "../view.js";
import { groupControls, groupsTable, listenToGrouping } from "./groups.js";
import { bindControls, inPlace, pageQuery, pager, searchBox, toneOf, watchUse } from "./listing.js";
import { MAX_PICKED, batches, pick, pickedIds, refreshPicked, suggest } from "./pick.js";
import { runsTable, sortKey } from "./table.js";
import { postTroubles } from "./troubles.js";

/** @typedef {import("./table.js").Board} Board */

const NOTABLE_STATES = ["running", "hung", "slow", "diverged", "failed"];

const query = () => ({ search: view.get("q"), metric: view.get("rank"), sort: sortKey(), group: view.getAll("group"), ...pageQuery("row") });

/** @param {Board} board */
function controls({ metric, goal, metrics, total, groupable }) {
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
    ...groupControls(groupable),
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
  const all = matching > MAX_PICKED ? `Pick first ${MAX_PICKED}` : `Pick all ${matching}`;
  return html(
    "div",
    { class: "foot controls" },
    html("span", { class: "count muted" }, `${pickedIds().length} of ${plural(total, "run")} picked`),
    html("button", { "data-key": "all", "data-do": "all", disabled: matching === 0 }, all),
    html("button", { "data-key": "none", "data-do": "none" }, "None"),
    ...NOTABLE_STATES.filter((state) => states[state]).map(chip),
    pager(board.groups ?? board, "row"),
  );
}

/**
 * Updates the visible rows without reordering them. Rows that have left the page are fetched by id.
 * @type {(shown: Board, fresh: Board) => Promise<Board>}
 */
async function withStableOrder(shown, fresh) {
  if (shown.groups && fresh.groups) {
    return { ...fresh, groups: { ...fresh.groups, rows: inPlace(shown.groups.rows, fresh.groups.rows, ({ group }) => group) } };
  }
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
    const rows = board.matching === 0 ? html("div", { class: "empty" }, "No run matches.") : board.groups ? groupsTable(board) : runsTable(board);
    const hint = board.hint !== undefined && html("div", { class: "hint muted" }, ...withCode(board.hint));
    show(section, controls(board), hint, html("div", { class: "scroll" }, rows), board.total > 1 && footer(board));
  }

  const refresh = poll(async () => {
    if (isAllWanted) {
      /** @type {Board} */
      const all = await get("board", { ...query(), group: null, offset: 0, limit: MAX_PICKED });
      isAllWanted = false;
      pick(all.rows.map(({ run }) => run));
    }
    const asked = query();
    /** @type {Board} */
    const fresh = await get("board", asked);
    const next = board && shownQuery === JSON.stringify(asked) && isInUse() ? await withStableOrder(board, fresh) : fresh;
    if (!isInUse() || pickedIds().length === 0) suggest(fresh.suggested);
    postTroubles(fresh.troubles);
    if (next === board) return;
    [board, shownQuery] = [next, JSON.stringify(asked)];
    draw();
  });
  const refreshPick = poll(refreshPicked);

  view.subscribe(["q", "rank", "sort", "row", "group", "run"], refresh);
  view.subscribe(["run", "group", "colours"], refreshPick);
  view.subscribe(["run", "focus"], draw);
  onPicked(draw);
  bindControls(section, ["row"]);
  listenToGrouping(section);
  section.addEventListener("keydown", moveByArrow);
  section.addEventListener("click", ({ target }) => {
    const control = /** @type {Element} */ (target).closest("button, input[type=checkbox]");
    const run = control?.closest("tr")?.dataset.key ?? "";
    const action = control?.getAttribute("data-do");
    const runs = board?.groups?.rows.find(({ group }) => group === run)?.runs ?? [run];
    if (control instanceof HTMLInputElement) pick(control.checked ? [...pickedIds(), ...runs] : pickedIds().filter((id) => !runs.includes(id)));
    else if (action === "focus") pick([...pickedIds(), ...runs], runs[0]);
    else if (action === "only") pick(runs);
    else if (action === "none") pick([]);
    else if (action === "all") {
      isAllWanted = true;
      refresh();
    }
  });
}
