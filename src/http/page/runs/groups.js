// Grouping the runs by hyperparameters: its controls, and the table of groups.
import { html } from "../dom.js";
import { capitalise, formatCount, formatSpread } from "../format.js";
import { colourOf, pickedEntries } from "../picked.js";
import * as view from "../view.js";
import { tabIndexOf } from "./listing.js";
import { pickedIds } from "./pick.js";
import { heading, mark } from "./table.js";

/**
 * @typedef {{group: string, runs: string[], diverged: string[], count: number, best_mean: number | null,
 *   best_std: number | null, last_mean: number | null, last_std: number | null, shortest_round: number | null,
 *   longest_round: number | null}} Group
 */

/** @param {string[]} groupable The names of the hyperparameters that differ. */
export function groupControls(groupable) {
  const chosen = view.getAll("group");
  const names = groupable.filter((name) => !chosen.includes(name));
  const options = ["", ...names].map((name) => html("option", { value: name }, name || (chosen.length ? "and by…" : "Group by…")));
  /** @param {string} name */
  const chip = (name) =>
    html("button", { "data-key": `group ${name}`, "data-ungroup": name, "aria-pressed": "true", "aria-label": `Stop grouping by ${name}` }, `${name} ×`);
  return [...chosen.map(chip), names.length > 0 && html("select", { id: "group-by", "aria-label": "Group by" }, ...options)];
}

/** @param {HTMLElement} section */
export function listenToGrouping(section) {
  // Reset the colours, since they belonged to the previous grouping's lines.
  const regroup = (/** @type {string[]} */ group) => view.go({ group, row: null, colours: null });
  section.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.id === "group-by") regroup([...view.getAll("group"), target.value]);
  });
  section.addEventListener("click", ({ target }) => {
    const name = target instanceof HTMLElement ? target.dataset.ungroup : undefined;
    if (name !== undefined) regroup(view.getAll("group").filter((own) => own !== name));
  });
}

/** @param {Group} group */
function count({ runs, count, diverged }) {
  const text = count === runs.length ? formatCount(count) : `${count} of ${runs.length}`;
  return html("span", { class: "marks" }, text, diverged.length > 0 && mark("bad", `${diverged.length} diverged`, `Left out of the mean: ${diverged.join(", ")}`));
}

/** @param {Group} group */
const rounds = ({ shortest_round: shortest, longest_round: longest }) =>
  shortest !== null && longest !== null && [...new Set([shortest, longest])].map((round) => formatCount(round)).join(" to ");

/** @param {import("./table.js").Board} board */
export function groupsTable({ groups, unit }) {
  const [rows, picked] = [groups?.rows ?? [], new Set(pickedIds())];
  const coloured = new Set(pickedEntries().map(({ key }) => key));
  /** @type {{sort: string | null, title: string, cell: (group: Group) => import("../dom.js").Child}[]} */
  const all = [
    { sort: null, title: "Runs", cell: count },
    { sort: "best", title: "Best", cell: (group) => formatSpread(group.best_mean, group.best_std) },
    { sort: "last", title: "Last", cell: (group) => formatSpread(group.last_mean, group.last_std) },
    { sort: "round", title: capitalise(unit), cell: rounds },
  ];
  const columns = all.filter(({ cell }) => rows.some(cell));
  /** @type {(row: Group, at: number) => Element} */
  function line(row, at) {
    const [{ group, runs }, tabindex] = [row, tabIndexOf(at)];
    const ticked = runs.filter((run) => picked.has(run)).length;
    const box = html("input", { type: "checkbox", tabindex, checked: ticked === runs.length, "aria-label": `Pick ${group}` });
    box.indeterminate = ticked > 0 && ticked < runs.length;
    const name = html(
      "div",
      {},
      html("label", {}, box, html("span", { class: "swatch", style: coloured.has(group) && `color:${colourOf(group)}` })),
      html("button", { class: "name", tabindex, "data-do": "focus", title: runs.join("\n") }, group),
      html("button", { class: "only", tabindex, "data-do": "only", "aria-label": `Only ${group}` }, "only"),
    );
    return html("tr", { "data-key": group }, html("td", {}, name), ...columns.map(({ title, cell }) => html("td", { "data-key": title }, cell(row))));
  }
  const headings = [{ sort: "run", title: "Group" }, ...columns].map(({ sort, title }) => (sort ? heading({ sort, title }) : html("th", {}, title)));
  return html("table", { class: "groups" }, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows.map(line)));
}
