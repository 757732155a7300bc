// The controls above the charts, and the legend.
import { html, show } from "../dom.js";
import { colourOf, pickedRuns } from "../picked.js";
import * as view from "../view.js";
import { formatX } from "./axes.js";
import { moveCursor } from "./cursor.js";
import { downloadButton } from "./download.js";
import * as settings from "./settings.js";

/** The slider's stops, which crowd towards 1 as the effect does. */
const SMOOTHINGS = [0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, settings.MOST_SMOOTHING];

/** @type {Record<string, () => void>} */
const ACTIONS = {
  log: () => view.set({ log: settings.isAllLog() ? null : "1", except: null }),
  clip: () => view.set({ clip: settings.isClipped() ? null : "1" }),
  step: () => settings.isByTime() && view.set({ x: null, from: null, to: null }),
  time: () => settings.isByTime() || view.set({ x: "time", from: null, to: null }),
  all: () => settings.setZoom(null),
};

export const toolbar = html("div", { id: "toolbar" });

export function showToolbar() {
  const [zoom, isByTime, smoothing] = [settings.zoom(), settings.isByTime(), settings.smoothing()];
  /** @type {(name: string, text: string, isOn: boolean, title: string) => Element} */
  const button = (name, text, isOn, title) => html("button", { name, title, "aria-pressed": String(isOn) }, text);
  const stop = SMOOTHINGS.findIndex((stop) => stop >= smoothing);
  const slider = { type: "range", name: "smooth", max: SMOOTHINGS.length - 1, value: stop, "aria-valuetext": smoothing };
  const filter = { type: "search", name: "metrics", placeholder: "Filter metrics", "aria-label": "Filter metrics" };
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
        button("step", "Step", !isByTime, "Steps or rounds as x"),
        button("time", "Time", isByTime, "Time since each run's start as x"),
      ),
      button("log", "Log scale", settings.isAllLog(), "For all charts"),
      button("clip", "Clip outliers", settings.isClipped(), "Fit the charts to most values. Arrows mark the rest"),
      downloadButton(null),
      html("button", { name: "all", class: "zoom", disabled: !zoom }, range ? `Reset zoom (${range})` : "Drag to zoom"),
    ),
    html(
      "ul",
      { class: "legend", "aria-label": "Legend" },
      ...pickedRuns().map(({ run, title }) =>
        html("li", { "data-key": run }, html("span", { class: "swatch", style: `color:${colourOf(run)}` }), title),
      ),
    ),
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
