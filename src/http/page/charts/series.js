// A chart's series: one for each run, or a mean for each group, for each of its metrics.
import { colourOf, pickedEntries } from "../picked.js";

/**
 * @typedef {import("../picked.js").PickedRun} PickedRun
 * @typedef {object} Series
 * @property {string} key The same in every chart that shows this run or group.
 * @property {string} title
 * @property {string} colour
 * @property {number[]} dash
 * @property {string} metric
 * @property {"run" | "highest" | "group"} kind "highest" is the maximum over a job's ranks.
 * @property {PickedRun[]} runs
 */

/** Dash patterns for the metrics of one chart, used in rotation. */
const DASHES = [[], [7, 3], [2, 2], [8, 3, 2, 3]];
const DOTTED = [2, 2];
const STEP_METRIC = "step_seconds";

/** @param {string[]} metrics */
export function seriesOf(metrics) {
  return pickedEntries().flatMap(({ key, title, isGroup, runs: all }) => {
    const own = metrics.filter((metric) => all.some((run) => run.metrics.includes(metric)));
    return own.flatMap((metric, at) => {
      const runs = all.filter((run) => run.metrics.includes(metric));
      /** @type {(kind: Series["kind"], key: string, title: string, runs: PickedRun[], dash?: number[]) => Series} */
      const series = (kind, ownKey, ownTitle, members, dash = DASHES[at % DASHES.length]) => ({
        key: at === 0 ? ownKey : `${ownKey}\0${metric}`,
        title: metrics.length > 1 ? `${ownTitle} · ${metric}` : ownTitle,
        colour: colourOf(key),
        dash,
        metric,
        kind,
        runs: members,
      });
      if (isGroup) {
        const healthy = runs.filter(({ diverged }) => !diverged);
        const apart = runs.filter(({ diverged }) => diverged).map((run) => series("run", run.run, `${run.title} (diverged)`, [run], DOTTED));
        return [...(healthy.length > 0 ? [series("group", key, `${title} (n=${healthy.length})`, healthy)] : []), ...apart];
      }
      if (!runs[0].has_ranks || metric === STEP_METRIC) return [series("run", key, title, runs)];
      return [
        series("run", key, `${title}, median rank`, runs),
        series("highest", `${key}\0highest`, `${title}, highest rank`, runs, DOTTED),
      ];
    });
  });
}
