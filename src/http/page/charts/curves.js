// Fetches a chart's curves, and only those that are out of date.
import { get } from "../api.js";
import { batches } from "./batches.js";
import * as settings from "./settings.js";

/**
 * @typedef {import("./series.js").Series} Series
 * @typedef {import("../format.js").Value} Value
 * @typedef {{x: number[], round: number[], value: Value[], smoothed?: (Value | null)[], deviation?: (Value | null)[],
 *   partial: [round: number, reports: number, of: number][], gaps: number[], points: number,
 *   not_positive: number, non_finite: number, timed: boolean, untimed: number, untimed_runs?: number}} Curve
 * @typedef {{x: string, from?: number, to?: number, buckets: number, smoothing?: number}} Wish
 * @typedef {{curve: Curve, wish: Wish, stamp: string}} Held
 */

/** Up to this many lines get one bucket per pixel. A coarser bucket still keeps its extremes. */
const FINEST_LINES = 8;
const FEWEST_BUCKETS = 64;
const MOST_BUCKETS = 2048;

/** @type {(pixels: number, lines: number) => Wish} */
export function wishFor(pixels, lines) {
  const wanted = Math.min(pixels, MOST_BUCKETS) * Math.min(1, FINEST_LINES / lines);
  // Quantised, so that a resized window or one more run seldom refetches everything.
  const buckets = Math.max(FEWEST_BUCKETS, Math.round(2 ** (Math.round(2 * Math.log2(wanted)) / 2)));
  const x = settings.isByTime() ? "time" : "step";
  return { x, ...settings.zoom(), buckets, smoothing: settings.smoothing() || undefined };
}

/** @param {Series} series */
const nameOf = ({ kind, runs }) => (kind === "group" ? runs.map(({ key }) => key).join(".") : runs[0].run);

/** @param {Series} series */
const idOf = (series) => JSON.stringify([series.metric, series.kind, nameOf(series)]);

/** @type {(series: Series, wish: Wish) => string} */
const stampOf = ({ runs }, wish) => JSON.stringify([runs.map(({ revision }) => revision), wish]);

/**
 * A group's mean in the form of a run's curve. A point that some of its runs do not reach is a partial one.
 * @type {(band: Curve & {count: number[], runs: number, untimed_runs: number}, wish: Wish) => Curve}
 */
function fromBand(band, wish) {
  const round = wish.x === "time" ? band.x.map((_, at) => at) : band.x;
  const all = band.runs - band.untimed_runs;
  /** @type {Curve["partial"]} */
  const partial = band.count.flatMap((count, at) => (count < all ? [/** @type {const} */ ([round[at], count, all])] : [])).map((own) => [...own]);
  return { ...band, round, partial, gaps: [], timed: all > 0, untimed: 0 };
}

/** @type {(all: Series[], wish: Wish) => Promise<Map<Series, Curve>>} */
export async function fetchCurves(all, wish) {
  /** @type {Map<string, Series[]>} */
  const alike = new Map();
  for (const series of all) {
    const key = `${series.kind} ${series.metric}`;
    if (!alike.get(key)?.push(series)) alike.set(key, [series]);
  }
  const found = new Map();
  for (const some of alike.values()) {
    const { kind, metric } = some[0];
    const [route, parameter] = kind === "group" ? ["bands", "keys"] : ["curves", "run"];
    for (const batch of batches(parameter, some, nameOf)) {
      const replies = await get(route, { metric, [parameter]: batch.map(nameOf), highest: kind === "highest" ? "true" : null, ...wish });
      batch.forEach((series, at) => found.set(series, kind === "group" ? fromBand(replies[at], wish) : replies[at]));
    }
  }
  return found;
}

export class Curves {
  /** @type {Map<string, Held>} Kept during a zoom, so that zooming out needs no request. */
  #whole = new Map();
  /** @type {Map<string, Held>} */
  #zoomed = new Map();

  /** @param {Wish} wish */
  #shelf(wish) {
    return wish.from === undefined ? this.#whole : this.#zoomed;
  }

  /** @type {(all: Series[], wish: Wish) => Series[]} */
  outdated(all, wish) {
    return all.filter((series) => this.#shelf(wish).get(idOf(series))?.stamp !== stampOf(series, wish));
  }

  /** @type {(all: Series[], wish: Wish) => Promise<void>} */
  async fetch(all, wish) {
    const wanted = new Set(all.map(idOf));
    for (const shelf of [this.#whole, this.#zoomed]) {
      for (const id of shelf.keys()) if (!wanted.has(id)) shelf.delete(id);
    }
    for (const [series, curve] of await fetchCurves(this.outdated(all, wish), wish)) {
      this.#shelf(wish).set(idOf(series), { curve, wish, stamp: stampOf(series, wish) });
    }
  }

  /**
   * The requested curve or, until that arrives, the finest cached one that covers the same range.
   * @type {(series: Series, wish: Wish) => Curve | undefined}
   */
  best(series, { x, from = -Infinity, to = Infinity }) {
    /** @param {Held | undefined} held */
    const covers = (held) => held?.wish.x === x && (held.wish.from ?? from) <= from && (held.wish.to ?? to) >= to;
    const id = idOf(series);
    const zoomed = this.#zoomed.get(id);
    return ([zoomed, this.#whole.get(id)].find(covers) ?? (zoomed?.wish.x === x ? zoomed : undefined))?.curve;
  }

  /** The x range of all points, or null if no whole curve is cached. */
  extent() {
    const ends = [...this.#whole.values()].flatMap(({ curve: { x }, wish }) =>
      x.length && (wish.x === "time") === settings.isByTime() ? [x[0], x[x.length - 1]] : [],
    );
    return ends.length ? { from: Math.min(...ends), to: Math.max(...ends) } : null;
  }
}
