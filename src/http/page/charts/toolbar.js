// The controls above the charts, and the legend.
import { html, show } from "../dom.js";
import { capitalise, formatCount, shortenNames } from "../format.js";
import { colourOf, pickedEntries, pickedUnit } from "../picked.js";
import * as view from "../view.js";
import { formatX } from "./axes.js";
import { moveCursor } from "./cursor.js";
import { downloadButton } from "./download.js";
import * as settings from "./settings.js";

/** The slider's stops, which crowd towards 1 as the effect does. */
const SMOOTHINGS = [0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, settings.MAX_SMOOTHING];

/** @type {Record<string, () => void>} */
const ACTIONS = {
  log: () => view.set({ log: settings.isAllLog() ? null : "1", except: null }),
  clip: () => view.set({ clip: settings.isClipped() ? null : "1" }),
  step: () => settings.isByTime() && view.set({ x: null, from: null, to: null }),
  time: () => settings.isByTime() || view.set({ x: "time", from: null, to: null }),
  all: () => view.set({ from: null, to: null, y: null }),
  legend: () => ((isLegendOpen = !isLegendOpen), showToolbar()),
};

/** Characters of names that fit into two lines of the legend, per pixel of its width. */
const LEGEND_CHARACTERS_PER_PIXEL = 0.25;
const MAX_NAME_LENGTH = 48;
let isLegendOpen = false;

export const toolbar = html("div", { id: "toolbar" });

function legend() {
  const entries = pickedEntries();
  const titles = shortenNames(entries.map(({ title, isGroup, runs }) => (isGroup ? `${title} (${runs.length})` : title)), MAX_NAME_LENGTH);
  let room = innerWidth * LEGEND_CHARACTERS_PER_PIXEL;
  const fitting = Math.max(1, titles.filter((title) => (room -= title.length + 4) >= 0).length);
  const items = entries.slice(0, isLegendOpen ? undefined : fitting).map(({ key, title }, at) =>
    html("li", { "data-key": key, title }, html("span", { class: "swatch", style: `color:${colourOf(key)}` }), titles[at]),
  );
  const more = html("button", { name: "legend", "aria-expanded": String(isLegendOpen) }, isLegendOpen ? "fewer" : `${formatCount(entries.length - fitting)} more`);
  return html("div", { class: "legend" }, html("ul", { "aria-label": "Legend" }, ...items), fitting < entries.length && more);
}

export function showToolbar() {
  const [zoom, isByTime, smoothing] = [settings.zoom(), settings.isByTime(), settings.smoothing()];
  /** @type {(name: string, text: string, isOn: boolean, title: string) => Element} */
  const button = (name, text, isOn, title) => html("button", { name, title, "aria-pressed": String(isOn) }, text);
  const stop = SMOOTHINGS.findIndex((stop) => stop >= smoothing);
  const slider = { type: "range", name: "smooth", max: SMOOTHINGS.length - 1, value: stop, "aria-valuetext": smoothing };
  const filter = { type: "search", name: "metrics", placeholder: "Filter metrics", "aria-label": "Filter metrics" };
  const isZoomed = zoom !== null || settings.hasValueLimits();
  const range = zoom && `${formatX(zoom.from, isByTime)} to ${formatX(zoom.to, isByTime)}`;
  show(
    toolbar,
    html(
      "div",
      { class: "controls" },
      html("h2", {}, "Charts"),
      html("input", { ...filter, value: view.get("metrics") ?? "" }),
      html("label", {}, "Smoothing", html("input", slider), html("span", { class: "amount" }, String(smoothing))),
      html(
        "span",
        { class: "joined", role: "group", "aria-label": "X axis" },
        button("step", capitalise(pickedUnit()), !isByTime, "Steps or rounds as x"),
        button("time", "Time", isByTime, "Time since each run's start as x"),
      ),
      button("log", "Log scale", settings.isAllLog(), "For all charts"),
      button("clip", "Clip outliers", settings.isClipped(), "Fit the charts to most values. Arrows mark the rest"),
      downloadButton(null),
      html("button", { name: "all", class: "zoom", disabled: !isZoomed }, range ? `Reset zoom (${range})` : isZoomed ? "Reset zoom" : "Drag to zoom"),
    ),
    legend(),
  );
}

toolbar.addEventListener("input", ({ target }) => {
  const { name, value } = /** @type {HTMLInputElement} */ (target);
  view.set({ [name]: name === "smooth" ? String(SMOOTHINGS[Number(value)] || "") : value });
});
toolbar.addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && ACTIONS[target.name]?.());
toolbar.addEventListener("pointerover", ({ target }) =>
  moveCursor({ run: /** @type {Element} */ (target).closest("li")?.dataset.key }),
);
toolbar.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && moveCursor({}));
