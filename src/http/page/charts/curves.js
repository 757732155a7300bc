// Fetches one metric's curves, and only those that are out of date.
import { get } from "../api.js";
import { batches } from "./batches.js";
import * as settings from "./settings.js";

/**
 * @typedef {import("../picked.js").PickedRun} PickedRun
 * @typedef {import("../format.js").Value} Value
 * @typedef {{run: string, x: number[], round: number[], value: Value[], smoothed?: (Value | null)[],
 *   partial: [round: number, reports: number, of: number][], gaps: number[], points: number,
 *   not_positive: number, timed: boolean}} Curve
 * @typedef {{x: string, from?: number, to?: number, buckets: number, smoothing?: number}} Wish
 * @typedef {{curve: Curve, wish: Wish, stamp: string}} Held
 */

/** Up to so many runs get a bucket for each pixel. A coarser bucket still keeps its extremes. */
const FINEST_RUNS = 8;
const FEWEST_BUCKETS = 64;
const MOST_BUCKETS = 2048;

/** @type {(pixels: number, runs: number) => Wish} */
export function wishFor(pixels, runs) {
  const wanted = Math.min(pixels, MOST_BUCKETS) * Math.min(1, FINEST_RUNS / runs);
  // In coarse steps, so that a resized window or one more run seldom fetches everything again.
  const buckets = Math.max(FEWEST_BUCKETS, Math.round(2 ** (Math.round(2 * Math.log2(wanted)) / 2)));
  const x = settings.isByTime() ? "time" : "step";
  return { x, ...settings.zoom(), buckets, smoothing: settings.smoothing() || undefined };
}

/** @type {(run: PickedRun, wish: Wish) => string} */
const stampOf = (run, wish) => JSON.stringify([run.revision, wish]);

export class Curves {
  /** @type {Map<string, Held>} Kept during a zoom, so that zooming out needs no request. */
  #whole = new Map();
  /** @type {Map<string, Held>} */
  #zoomed = new Map();

  /** @param {string} metric */
  constructor(metric) {
    this.metric = metric;
  }

  /** @param {Wish} wish */
  #shelf(wish) {
    return wish.from === undefined ? this.#whole : this.#zoomed;
  }

  /** @type {(runs: PickedRun[], wish: Wish) => PickedRun[]} */
  outdated(runs, wish) {
    return runs.filter((run) => this.#shelf(wish).get(run.run)?.stamp !== stampOf(run, wish));
  }

  /** @type {(runs: PickedRun[], wish: Wish) => Promise<void>} */
  async fetch(runs, wish) {
    const picked = new Set(runs.map(({ run }) => run));
    for (const shelf of [this.#whole, this.#zoomed]) {
      for (const run of shelf.keys()) if (!picked.has(run)) shelf.delete(run);
    }
    for (const batch of batches("run", this.outdated(runs, wish), ({ run }) => run)) {
      /** @type {Curve[]} */
      const curves = await get("curves", { metric: this.metric, run: batch.map(({ run }) => run), ...wish });
      batch.forEach((run, at) => this.#shelf(wish).set(run.run, { curve: curves[at], wish, stamp: stampOf(run, wish) }));
    }
  }

  /**
   * The curve as wished, or until that arrives, the finest one that covers the same stretch.
   * @type {(run: string, wish: Wish) => Curve | undefined}
   */
  best(run, { x, from = -Infinity, to = Infinity }) {
    /** @param {Held | undefined} held */
    const covers = (held) => held?.wish.x === x && (held.wish.from ?? from) <= from && (held.wish.to ?? to) >= to;
    const zoomed = this.#zoomed.get(run);
    return ([zoomed, this.#whole.get(run)].find(covers) ?? (zoomed?.wish.x === x ? zoomed : undefined))?.curve;
  }

  /** From the first point to the last, if the whole curves are at hand. */
  extent() {
    const ends = [...this.#whole.values()].flatMap(({ curve: { x }, wish }) =>
      x.length && (wish.x === "time") === settings.isByTime() ? [x[0], x[x.length - 1]] : [],
    );
    return ends.length ? { from: Math.min(...ends), to: Math.max(...ends) } : null;
  }
}
