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
 * @typedef {{x: string, from?: number, to?: number, buckets: number, smoothing?: number}} CurveQuery
 * @typedef {{curve: Curve, query: CurveQuery, cacheKey: string}} CachedCurve
 */

/** Up to this many lines get one bucket per pixel. A coarser bucket still keeps its extremes. */
const MAX_FULL_RESOLUTION_LINES = 8;
const MIN_BUCKETS = 64;
const MAX_BUCKETS = 2048;

/** @type {(pixels: number, lines: number) => CurveQuery} */
export function queryFor(pixels, lines) {
  const wanted = Math.min(pixels, MAX_BUCKETS) * Math.min(1, MAX_FULL_RESOLUTION_LINES / lines);
  // Quantised, so that a resized window or one more run seldom refetches everything.
  const buckets = Math.max(MIN_BUCKETS, Math.round(2 ** (Math.round(2 * Math.log2(wanted)) / 2)));
  const x = settings.isByTime() ? "time" : "step";
  return { x, ...settings.zoom(), buckets, smoothing: settings.smoothing() || undefined };
}

/** @param {Series} series */
const nameOf = ({ kind, runs }) => (kind === "group" ? runs.map(({ key }) => key).join(".") : runs[0].run);

/** @param {Series} series */
const idOf = (series) => JSON.stringify([series.metric, series.kind, nameOf(series)]);

/** @type {(series: Series, query: CurveQuery) => string} */
const cacheKeyOf = ({ runs }, query) => JSON.stringify([runs.map(({ revision }) => revision), query]);

/**
 * A group's mean in the form of a run's curve. A point that some of its runs do not reach is a partial one.
 * @type {(band: Curve & {count: number[], runs: number, untimed_runs: number}, query: CurveQuery) => Curve}
 */
function fromBand(band, query) {
  const round = query.x === "time" ? band.x.map((_, at) => at) : band.x;
  const all = band.runs - band.untimed_runs;
  /** @type {Curve["partial"]} */
  const partial = band.count.flatMap((count, at) => (count < all ? [/** @type {const} */ ([round[at], count, all])] : [])).map((own) => [...own]);
  return { ...band, round, partial, gaps: [], timed: all > 0, untimed: 0 };
}

/** @type {(all: Series[], query: CurveQuery) => Promise<Map<Series, Curve>>} */
export async function fetchCurves(all, query) {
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
      const replies = await get(route, { metric, [parameter]: batch.map(nameOf), highest: kind === "highest" ? "true" : null, ...query });
      batch.forEach((series, at) => found.set(series, kind === "group" ? fromBand(replies[at], query) : replies[at]));
    }
  }
  return found;
}

export class Curves {
  /** @type {Map<string, CachedCurve>} Kept during a zoom, so that zooming out needs no request. */
  #whole = new Map();
  /** @type {Map<string, CachedCurve>} */
  #zoomed = new Map();

  /** @param {CurveQuery} query */
  #cache(query) {
    return query.from === undefined ? this.#whole : this.#zoomed;
  }

  /** @type {(all: Series[], query: CurveQuery) => Series[]} */
  outdated(all, query) {
    return all.filter((series) => this.#cache(query).get(idOf(series))?.cacheKey !== cacheKeyOf(series, query));
  }

  /** @type {(all: Series[], query: CurveQuery) => Promise<void>} */
  async fetch(all, query) {
    const wanted = new Set(all.map(idOf));
    for (const cache of [this.#whole, this.#zoomed]) {
      for (const id of cache.keys()) if (!wanted.has(id)) cache.delete(id);
    }
    for (const [series, curve] of await fetchCurves(this.outdated(all, query), query)) {
      this.#cache(query).set(idOf(series), { curve, query, cacheKey: cacheKeyOf(series, query) });
    }
  }

  /**
   * The requested curve or, until that arrives, the finest cached one that covers the same range.
   * @type {(series: Series, query: CurveQuery) => Curve | undefined}
   */
  best(series, { x, from = -Infinity, to = Infinity }) {
    /** @param {CachedCurve | undefined} cached */
    const covers = (cached) => cached?.query.x === x && (cached.query.from ?? from) <= from && (cached.query.to ?? to) >= to;
    const id = idOf(series);
    const zoomed = this.#zoomed.get(id);
    return ([zoomed, this.#whole.get(id)].find(covers) ?? (zoomed?.query.x === x ? zoomed : undefined))?.curve;
  }

  /** The x range of all points, or null if no whole curve is cached. */
  extent() {
    const ends = [...this.#whole.values()].flatMap(({ curve: { x }, query }) =>
      x.length && (query.x === "time") === settings.isByTime() ? [x[0], x[x.length - 1]] : [],
    );
    return ends.length ? { from: Math.min(...ends), to: Math.max(...ends) } : null;
  }
}
