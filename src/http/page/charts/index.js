// The grid of charts: every metric of the picked runs.
import { poll } from "../api.js";
import { find, html, show } from "../dom.js";
import { formatCount, plural } from "../format.js";
import { onPicked, pickedRuns } from "../picked.js";
import * as view from "../view.js";
import { Chart } from "./chart.js";
import { moveCursor, onCursor } from "./cursor.js";
import { download } from "./download.js";
import { grouped, matching } from "./groups.js";
import * as settings from "./settings.js";
import { showToolbar, toolbar } from "./toolbar.js";

const MAX_CHARTS = 1000;
const MIN_CHART_PIXELS = 380;
const NEAR_PIXELS = 300;
/** The server answers one request at a time. A second one keeps it busy while the first is drawn. */
const REQUESTS_AT_ONCE = 2;

const grid = html("div", { id: "grid" });
/** @type {Map<string, Chart>} By metric, in the order shown. */
let charts = new Map();
/** @type {Map<string, HTMLElement>} */
let groups = new Map();
/** @type {Set<Element>} */
const near = new Set();
/** @type {string[]} The metrics that match the filter and are in open groups. */
let shownMetrics = [];
let layoutStamp = "";

const nearCharts = () => [...charts.values()].filter(({ element }) => near.has(element));

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
    for (const chart of charts.values()) if (chart.plot && !near.has(chart.element)) chart.unload();
    draw();
  },
  { rootMargin: `${NEAR_PIXELS}px` },
);

const fetchSoon = poll(async () => {
  const tried = new Set();
  const work = async () => {
    for (let chart; (chart = nearCharts().find((chart) => !tried.has(chart) && chart.isOutdated())); ) {
      tried.add(chart);
      await chart.fetch();
      if (near.has(chart.element)) chart.draw();
    }
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work));
});

/** Draws the cached curves, on-screen charts first, and fetches the missing ones. */
function draw() {
  const shown = nearCharts().filter(({ element }) => element.offsetParent);
  for (const chart of shown) chart.measure();
  if (shown.some((chart) => chart.isOutdated())) fetchSoon();
  for (const chart of shown.filter((chart) => chart.draw(true))) {
    // A task that is queued from a frame's callback runs once that frame is painted.
    requestAnimationFrame(() => setTimeout(() => near.has(chart.element) && chart.draw()));
  }
}

/** @type {(name: string, metrics: string[], columns: number, isAlone: boolean) => HTMLElement} */
function showGroup(name, metrics, columns, isAlone) {
  const group = groups.get(name) ?? html("div", { class: "group", "data-key": name });
  const cards = metrics.flatMap((metric) => charts.get(metric)?.element ?? []);
  const isOpen = cards.length > 0;
  const isWide = isOpen && metrics.some((metric) => settings.lists("wide", metric));
  // Small groups share a row.
  group.style.gridColumn = `span ${isWide ? columns : Math.min(Math.max(cards.length, 1), columns)}`;
  const button = { "data-toggle": "closed", value: name, "aria-expanded": String(isOpen) };
  const count = html("span", { class: "muted" }, formatCount(metrics.length));
  const heading = html("h3", {}, html("button", button, name.slice(0, -1) || "no prefix", count));
  show(group, !(isAlone && isOpen) && heading, ...cards);
  return group;
}

function layOut() {
  const all = new Set(pickedRuns().flatMap(({ metrics }) => metrics));
  const room = Math.max(1, Math.floor(grid.clientWidth / MIN_CHART_PIXELS));
  const stamp = JSON.stringify([[...all], room, ["metrics", "log", "except", "y", "merge", "wide", "closed"].map(view.getAll)]);
  if (stamp === layoutStamp) return;
  layoutStamp = stamp;

  const matches = [...new Set(matching(all).map((metric) => settings.chartMetrics(metric)[0]))];
  const byGroup = [...grouped(matches.slice(0, MAX_CHARTS))];
  shownMetrics = byGroup.flatMap(([name, metrics]) => (settings.lists("closed", name) ? [] : metrics));
  const old = charts;
  charts = new Map(shownMetrics.map((metric) => [metric, old.get(metric) ?? new Chart(metric)]));
  for (const [metric, chart] of old) {
    if (charts.has(metric)) continue;
    observer.unobserve(chart.element);
    near.delete(chart.element);
    chart.element.remove();
    chart.unload();
  }
  for (const chart of charts.values()) {
    chart.showHeader();
    observer.observe(chart.element);
  }
  const columns = Math.max(1, Math.min(room, matches.length));
  grid.style.gridTemplateColumns = `repeat(${columns}, minmax(0, 1fr))`;
  groups = new Map(byGroup.map(([name, metrics]) => [name, showGroup(name, metrics, columns, byGroup.length === 1)]));
  const note =
    all.size === 0 ? "The picked runs have no metric yet."
    : matches.length === 0 ? `None of ${plural(all.size, "metric")} matches the filter.`
    : matches.length > MAX_CHARTS && `Filter to see the other ${plural(matches.length - MAX_CHARTS, "metric")}.`;
  show(grid, ...groups.values(), note && html("div", { class: "empty" }, note));
}

/** @param {HTMLElement} section */
export function start(section) {
  section.append(toolbar, grid);
  function update() {
    section.hidden = find("#skip").hidden = pickedRuns().length === 0;
    showToolbar();
    layOut();
    draw();
  }
  onPicked(update);
  view.subscribe(settings.KEYS, update);
  // In the next frame, since the update may change the size that is being observed.
  new ResizeObserver(() => requestAnimationFrame(update)).observe(grid);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  onCursor(() => nearCharts().forEach((chart) => chart.showCursor()));
  // A button and not an anchor link, because the URL's fragment holds the view.
  find("#skip").addEventListener("click", () => /** @type {HTMLElement | null} */ (grid.querySelector(".plot"))?.focus());
  addEventListener("scroll", () => moveCursor({}));
  section.addEventListener("click", ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    const { toggle, download: scope } = button?.dataset ?? {};
    if (!button) return;
    if (toggle === "except" || toggle === "wide" || toggle === "closed") settings.toggle(toggle, button.value);
    if (scope) download((scope === "all" ? shownMetrics : [button.value]).flatMap(settings.chartMetrics));
  });
}
