// The tooltip, which shows each line's value at the cursor.
import { ApiError } from "../api.js";
import { html } from "../dom.js";
import { capitalise, formatCount, formatNumber, formatSpread, shortenNames } from "../format.js";
import { pickedUnit } from "../picked.js";
import { formatX } from "./axes.js";
import { cursor, nearest, onCursor } from "./cursor.js";
import { fetchCurves, queryFor } from "./curves.js";
import { partialRounds } from "./data.js";

/**
 * @typedef {import("./data.js").ChartData} ChartData
 * @typedef {import("./series.js").Series} Series
 * @typedef {import("./curves.js").Curve} Curve
 * @typedef {{data: ChartData, area: DOMRect, left: number}} Anchor `left` is the cursor's screen position.
 */

const ROW_PIXELS = 17;
const MARGIN_PIXELS = 14;
const MAX_NAME_LENGTH = 32;

const tooltip = document.body.appendChild(html("div", { id: "tooltip", "aria-live": "polite", hidden: true }));
/** @type {Anchor | null} */
let anchor = null;
/** @type {{data: ChartData, x: number, curves: Map<Series, Curve>} | null} The points around one x, unthinned. */
let exact = null;
let isFetching = false;

onCursor(() => {
  anchor = null;
  tooltip.hidden = true;
});

/** @param {Anchor} place */
export function showTooltip(place) {
  anchor = place;
  draw();
}

/** @type {(data: ChartData, x: number, wanted: Series[]) => Promise<void>} One request at a time, however fast the pointer moves. */
async function fetchExact(data, x, wanted) {
  if (isFetching) return;
  isFetching = true;
  /** @type {Map<Series, Curve>} */
  let curves = new Map();
  try {
    curves = await fetchCurves(wanted, { ...queryFor(1, 1), from: x, to: x });
  } catch (error) {
    // The page's regular polls report API errors.
    if (!(error instanceof ApiError)) throw error;
  } finally {
    [exact, isFetching] = [{ data, x, curves }, false];
  }
  draw();
}

function draw() {
  const { x, run } = cursor;
  if (!anchor || x === null) return;
  const { data } = anchor;
  const drawn = data.lines.filter(({ curve }) => curve.x.length > 0);
  const present = drawn.filter(({ curve }) => curve.x[0] <= x && x <= curve.x[curve.x.length - 1]);
  const fetched = exact?.data === data && exact.x === x ? exact.curves : null;
  const points = present.map((line) => {
    // A thinned curve holds only each bucket's extremes, so the exact value may have to be fetched.
    const isKnown = line.curve.points <= line.end - line.start || line.curve.x[nearest(line, x)] === x;
    const curve = isKnown ? line.curve : fetched?.get(line.series);
    return { series: line.series, curve, at: curve?.x.length ? nearest({ curve }, x) : -1 };
  });
  const unknown = points.filter(({ curve }) => !curve).map(({ series }) => series);
  const isWaiting = unknown.length > 0 && !fetched;
  if (isWaiting) fetchExact(data, x, unknown);
  /** @param {(typeof points)[0]} point */
  const rank = ({ curve, at }) => (!curve ? -Number.MAX_VALUE : typeof curve.value[at] === "number" ? curve.value[at] : Number.MAX_VALUE);
  points.sort((a, b) => rank(b) - rank(a));
  const room = Math.max(3, Math.floor(innerHeight / ROW_PIXELS) - 6);
  const first = Math.max(0, Math.min(points.findIndex(({ series }) => series.key === run) - (room >> 1), points.length - room));
  const shown = points.slice(first, first + room);
  const titles = shortenNames(shown.map(({ series }) => series.title), MAX_NAME_LENGTH);
  const cells = shown.map(({ series, curve, at }) => (curve && at >= 0 ? figures(data, series, curve, at) : ["…"]));
  const headings = ["Value", "Smoothed", capitalise(pickedUnit()), "Time", shown.some(({ series }) => series.kind === "group") ? "Runs" : "Reports"];
  const used = headings.map((_, at) => at).filter((at) => cells.some((own) => own[at]));
  const tones = (/** @type {string | null} */ value) => [/^(NaN|[+-]Inf)$/.test(value ?? "") && "bad", false, "muted", "muted", "warn"];
  const rows = shown.map(({ series }, row) =>
    html(
      "tr",
      { class: series.key === run && points.length > 1 && "chosen" },
      html("td", {}, html("span", { class: "swatch", style: `color:${series.colour}` }), titles[row]),
      ...used.map((at) => html("td", { class: tones(cells[row][0])[at] }, cells[row][at])),
    ),
  );
  const remarks = [
    points.length > shown.length && `and ${formatCount(points.length - shown.length)} more, with higher or lower values`,
    drawn.length > present.length && `${formatCount(drawn.length - present.length)} had ended or not yet started`,
  ];
  // Bypasses `show`, which defers updates during a press. The tooltip needs its size before it is placed.
  tooltip.replaceChildren(
    html("table", {}, html("tr", {}, ...["Run", ...used.map((at) => headings[at])].map((text) => html("th", {}, text))), ...rows),
    ...remarks.flatMap((text) => (text ? html("div", { class: "muted" }, text) : [])),
  );
  tooltip.ariaBusy = String(isWaiting);
  tooltip.hidden = points.length === 0;
  place(anchor);
}

/** @type {(data: ChartData, series: Series, curve: Curve, at: number) => (string | null)[]} In the order of the headings. */
function figures({ isSmoothed, isByTime }, { kind }, curve, at) {
  const deviation = curve.deviation?.[at];
  return [
    formatSpread(curve.value[at], isSmoothed ? null : deviation),
    isSmoothed ? formatSpread(curve.smoothed?.[at] ?? null, deviation) : null,
    isByTime && kind === "group" ? null : formatCount(curve.round[at]),
    isByTime ? formatX(curve.x[at], true) : null,
    partialRounds(curve).get(curve.round[at]) ?? null,
  ];
}

/** @param {Anchor} anchor Beside the cursor, or else below or above the chart. */
function place({ area, left: x }) {
  const [width, height] = [tooltip.offsetWidth, tooltip.offsetHeight];
  const screen = document.documentElement.clientWidth;
  const beside = [x + MARGIN_PIXELS, x - MARGIN_PIXELS - width].find((left) => left >= 0 && left + width <= screen);
  const below = area.bottom + 2 * MARGIN_PIXELS;
  const top = beside !== undefined ? area.top : below + height <= innerHeight ? below : area.top - height;
  tooltip.style.translate = `${Math.round(beside ?? (screen - width) / 2)}px ${Math.round(Math.max(0, Math.min(top, innerHeight - height - 4)))}px`;
}
