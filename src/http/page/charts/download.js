// Saves every point of what is shown, as CSV. The server names the file after its runs.
import { apiUrl } from "../api.js";
import { html } from "../dom.js";
import { pickedRuns } from "../picked.js";
import { batches } from "./batches.js";
import * as settings from "./settings.js";

/** @param {string | null} metric Null for all that are shown. */
export function downloadButton(metric) {
  const label = `Download ${metric ?? "all charts"} as CSV`;
  return html("button", { "data-download": metric === null ? "all" : "one", value: metric, title: label, "aria-label": label }, "CSV");
}

/**
 * Downloads these metrics of the picked runs, as several files if the names do not fit into one URL.
 * @param {string[]} metrics
 */
export function download(metrics) {
  const wanted = new Set(metrics);
  const runs = pickedRuns().filter((run) => run.metrics.some((metric) => wanted.has(metric)));
  const isAll = runs.every((run) => run.metrics.every((metric) => wanted.has(metric)));
  const cut = runs.find((run) => run.incomplete);
  if (cut && !confirm(`${cut.title} is incomplete: ${cut.incomplete}.\n\nDownload the remaining values anyway?`)) return;
  const partial = cut && "true";
  const window = { x: settings.isByTime() ? "time" : "step", ...settings.zoom() };
  for (const run of batches("run", runs.map(({ run }) => run), String)) {
    for (const metric of isAll ? [[]] : batches("metric", metrics, String)) {
      html("a", { href: apiUrl("rounds", { format: "csv", describe: "true", run, metric, partial, ...window }), download: true }).click();
    }
  }
}
