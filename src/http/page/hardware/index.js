// This machine's tiles, each with the history since the page was opened.
import { get, poll } from "../api.js";
import { find, html, show, svg } from "../dom.js";

/**
 * @typedef {{memory_used_bytes: number | null, memory_total_bytes: number | null}} Memory
 * @typedef {Memory & {index: number, name: string, up: boolean, utilization_ratio: number | null,
 *   temperature_celsius: number | null, power_watts: number | null}} Gpu
 * @typedef {Memory & {hostname: string | null, cpus: number, cpu_ratio: number | null,
 *   gpus: Gpu[], warnings: string[]}} Hardware
 */

const HISTORY_POINTS = 60;
/** @type {Map<string, (number | null)[]>} */
const histories = new Map();

/** @param {Memory} memory */
function memoryText({ memory_used_bytes: used, memory_total_bytes: total }) {
  const gibibytes = (/** @type {number} */ bytes) => (bytes / 2 ** 30).toFixed(1);
  return used !== null && total ? `${gibibytes(used)} of ${gibibytes(total)} GiB` : "";
}

/** @type {(title: string, ratio: number | null, beside: string, below?: string) => Element} */
function tile(title, ratio, beside, below = "") {
  const history = [...(histories.get(title) ?? []), ratio].slice(-HISTORY_POINTS);
  histories.set(title, history);
  const step = 100 / Math.max(history.length - 1, 10);
  const path = history.map((r, at) => (r === null ? "" : `${(history[at - 1] ?? null) === null ? "M" : "L"}${at * step},${39 - 38 * r}h0`)).join("");
  const frame = { viewBox: "0 0 100 40", preserveAspectRatio: "none" };
  const percent = ratio === null ? "–" : `${Math.round(ratio * 100)}%`;
  return html(
    "div",
    { class: "tile" },
    html("div", { class: "muted" }, title),
    html("div", {}, html("strong", {}, percent), html("span", { class: "muted" }, beside)),
    svg("svg", frame, svg("path", { class: "curve", d: path })),
    html("div", { class: "muted" }, below),
  );
}

/** @param {Gpu} gpu */
function gpuTile(gpu) {
  const heat = gpu.temperature_celsius === null ? [] : `${Math.round(gpu.temperature_celsius)} °C`;
  const power = gpu.power_watts === null ? [] : `${Math.round(gpu.power_watts)} W`;
  const beside = gpu.up ? [heat, power].flat().join(" · ") : "lost or hung";
  return tile(`GPU ${gpu.index} ${gpu.name}`, gpu.utilization_ratio, beside, memoryText(gpu));
}

/** @param {Hardware} hardware */
function tiles(hardware) {
  const { memory_used_bytes: used, memory_total_bytes: total } = hardware;
  const all = [
    hardware.cpus ? tile("CPU", hardware.cpu_ratio, `of ${hardware.cpus} CPUs`) : [],
    used !== null && total ? tile("Memory", used / total, memoryText(hardware)) : [],
    hardware.gpus.map(gpuTile),
  ].flat();
  return all.length ? all : [html("div", { class: "empty" }, "Nothing is read from this machine.")];
}

/** @param {HTMLElement} section */
export function start(section) {
  poll(async () => {
    const hardware = await get("hardware");
    find("#hostname").textContent = hardware.hostname;
    show(section, html("h2", {}, "This machine"), html("div", { id: "tiles" }, ...tiles(hardware)));
  });
}
