// A chart's title and buttons, and its options: further metrics, and the ends of its y axis.
import { html } from "../dom.js";
import { pickedRuns } from "../picked.js";
import { downloadButton } from "./download.js";
import { sorted } from "./groups.js";
import * as settings from "./settings.js";

/** @type {(metric: string, showsOptions: boolean) => Element[]} */
export function headerOf(metric, showsOptions) {
  /** @type {(action: import("../dom.js").Attributes, text: string, label: string, isOn?: boolean) => Element} */
  const button = (action, text, label, isOn) =>
    html("button", { ...action, value: metric, "aria-label": `${label} for ${metric}`, title: label, "aria-pressed": isOn?.toString() }, text);
  const buttons = [
    button({ "data-toggle": "except" }, "log", "Log scale", settings.isLog(metric)),
    button({ "data-toggle": "wide" }, "wide", "Wide chart", settings.lists("wide", metric)),
    button({ name: "options" }, "edit", "More metrics and y range", showsOptions),
    button({ name: "svg" }, "SVG", "Save as SVG"),
    button({ name: "png" }, "PNG", "Save as PNG"),
    downloadButton(metric),
  ];
  return [html("h4", { title: metric }, settings.chartMetrics(metric).join(", ")), html("span", { class: "buttons" }, ...buttons)];
}

/** @param {string} metric */
export function optionsOf(metric) {
  const own = settings.chartMetrics(metric);
  const others = sorted(new Set(pickedRuns().flatMap(({ metrics }) => metrics))).filter((name) => !own.includes(name));
  const limits = settings.valueLimits(metric).map((limit, at) => {
    const label = at === 0 ? "y from" : "y to";
    const value = typeof limit === "number" ? limit : "";
    return html("input", { type: "number", step: "any", name: "limit", value, placeholder: label, "aria-label": `${label} for ${metric}` });
  });
  const choices = ["", ...others].map((name) => html("option", { value: name }, name || "Add a metric…"));
  return [
    html("select", { name: "add", "aria-label": `Add a metric to ${metric}` }, ...choices),
    ...own.slice(1).map((name) => html("button", { name: "remove", value: name, "data-key": name, "aria-label": `Remove ${name}` }, `${name} ×`)),
    ...limits,
  ];
}

/** @type {(options: HTMLElement, metric: string) => void} */
export function listenToOptions(options, metric) {
  const others = () => settings.chartMetrics(metric).slice(1);
  options.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement) return settings.setChartMetrics(metric, [...others(), target.value]);
    const limits = [...options.querySelectorAll("input")].map(({ value }) => (value === "" ? null : Number(value)));
    settings.setValueLimits(metric, limits);
  });
  options.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement) settings.setChartMetrics(metric, others().filter((name) => name !== target.value));
  });
}
