// This machine's tiles, each with its faults, its jobs and its history since the page was opened.
import { get, poll } from "../api.js";
import { find, html, show, svg } from "../dom.js";
import { formatAge, post, toneOf } from "../notices.js";
import { faultBlock, faultNotices } from "./faults.js";

/**
 * @typedef {import("./faults.js").Fault} Fault
 * @typedef {{memory_used_bytes: number | null, memory_total_bytes: number | null}} Memory
 * @typedef {{job_id: string, scheduler: string, name?: string, user: string | null, memory_bytes: number | null}} Job
 * @typedef {{pid: number, name: string | null, user: string | null, memory_bytes: number | null}} Process
 * @typedef {Memory & {index: number, uuid: string, name: string, up: boolean, utilization_ratio: number | null,
 *   temperature_celsius: number | null, power_watts: number | null, jobs?: Job[],
 *   processes_outside_jobs?: Process[], idle?: {seconds: number, was_seen_busy: boolean}}} Gpu
 * @typedef {Memory & {hostname: string | null, cpus: number, cpu_ratio: number | null,
 *   gpus: Gpu[], warnings: string[], faults: Fault[]}} Hardware
 */

const HISTORY_POINTS = 60;
const MAX_HOLDERS = 6;
/** Shorter idle times are normal between the steps of a healthy job, and are not shown. */
const MIN_IDLE_SECONDS = 3;
/** @type {Map<string, (number | null)[]>} */
const histories = new Map();

/** @param {number} bytes */
const gibibytes = (bytes) => (bytes / 2 ** 30).toFixed(1);

/** @param {Memory} memory */
const memoryText = ({ memory_used_bytes: used, memory_total_bytes: total }) =>
  used !== null && total ? `${gibibytes(used)} of ${gibibytes(total)} GiB` : null;

/** The present figure and its history. @type {(key: string, ratio: number | null, ...beside: (string | null)[]) => Element[]} */
function gauge(key, ratio, ...beside) {
  const history = [...(histories.get(key) ?? []), ratio].slice(-HISTORY_POINTS);
  histories.set(key, history);
  const step = 100 / Math.max(history.length - 1, 10);
  const path = history.map((value, at) => {
    const command = (history[at - 1] ?? null) === null ? "M" : "L";
    return value === null ? "" : `${command}${at * step},${39 - 38 * value}h0`;
  });
  const percent = html("strong", {}, ratio === null ? "–" : `${Math.round(ratio * 100)}%`);
  const frame = { viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": "true" };
  return [
    html("div", { class: "figures" }, percent, ...beside.map((text) => text !== null && html("span", { class: "muted" }, text))),
    svg("svg", frame, svg("path", { d: path.join("") })),
  ];
}

/** @type {(key: string, title: string, worst: Fault | undefined, ...content: Element[]) => Element} */
function tile(key, title, worst, ...content) {
  const tone = worst && worst.severity !== "info" ? ` troubled ${toneOf(worst.severity)}` : "";
  return html("div", { class: `tile${tone}`, "data-key": key }, html("h3", {}, title), ...content);
}

/** @param {Gpu} gpu Who holds it, and for how long it has been idle. */
function holders({ jobs = [], processes_outside_jobs: processes = [], idle }) {
  const all = [
    ...jobs.map((job) => ({ ...job, what: job.name ? `pod ${job.name}` : `${job.scheduler} ${job.job_id}` })),
    ...processes.map((process) => ({ ...process, what: `${process.name ?? "process"} (pid ${process.pid})` })),
  ];
  const lines = all.map(({ what, user, memory_bytes: bytes }) => [what, user, bytes !== null && `${gibibytes(bytes)} GiB`].filter(Boolean).join(" · "));
  if (lines.length > MAX_HOLDERS) lines.splice(MAX_HOLDERS - 1, Infinity, `and ${lines.length - MAX_HOLDERS + 1} more`);
  const elements = lines.map((text) => html("div", { class: "job" }, text));
  if (idle && idle.seconds >= MIN_IDLE_SECONDS) {
    const text = `${all.length > 0 ? "Held, but idle" : "Idle"} for ${idle.was_seen_busy ? "" : "at least "}${formatAge(idle.seconds)}`;
    elements.push(html("div", { class: `idle ${all.length > 0 ? "warn" : "muted"}` }, text));
  }
  return elements;
}

/** @type {(gpu: Gpu, faults: Fault[]) => Element} */
function gpuTile(gpu, faults) {
  const key = `${gpu.index} ${gpu.uuid}`;
  const own = faults.filter((fault) => fault.gpu === gpu.index && fault.uuid === gpu.uuid);
  // The driver's fault belongs to no single GPU, but is why this one is down.
  const cause = gpu.up ? undefined : faults.find((fault) => fault.fault === "gpu_driver_down");
  const heat = gpu.temperature_celsius === null ? null : `${Math.round(gpu.temperature_celsius)} °C`;
  const power = gpu.power_watts === null ? null : `${Math.round(gpu.power_watts)} W`;
  return tile(
    key,
    `GPU ${gpu.index} ${gpu.name}`,
    cause ?? own[0],
    ...gauge(key, gpu.utilization_ratio, gpu.up ? heat : "does not answer", power, memoryText(gpu)),
    ...holders(gpu),
    ...own.map(faultBlock),
  );
}

/** @param {Hardware} hardware */
function tiles(hardware) {
  const { cpus, cpu_ratio, memory_used_bytes: used, memory_total_bytes: total, faults } = hardware;
  const ofNode = faults.filter((fault) => fault.gpu === null);
  return [
    ofNode.length ? tile("node", "The node", ofNode[0], ...ofNode.map(faultBlock)) : [],
    cpus ? tile("cpu", "CPU", undefined, ...gauge("cpu", cpu_ratio, `of ${cpus} CPUs`)) : [],
    used !== null && total ? tile("memory", "Memory", undefined, ...gauge("memory", used / total, memoryText(hardware))) : [],
    hardware.gpus.map((gpu) => gpuTile(gpu, faults)),
  ].flat();
}

/** @param {HTMLElement} section */
export function start(section) {
  poll(async () => {
    /** @type {Hardware} */
    const hardware = await get("hardware");
    find("#hostname").textContent = hardware.hostname;
    const all = tiles(hardware);
    section.hidden = all.length === 0;
    const warnings = hardware.warnings.map((warning) => html("div", { class: "warn threshold" }, `▲ ${warning}`));
    show(section, html("h2", {}, "This machine"), html("div", { id: "tiles" }, ...all), ...warnings);
    post("hardware", faultNotices(hardware.faults));
  });
}
