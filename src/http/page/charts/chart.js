// One metric's card. It holds curves and a canvas only while it is near the screen.
import { ApiError } from "../api.js";
import { html, show, svg } from "../dom.js";
import { colourOf, pickedRuns } from "../picked.js";
import { cursor, showCursor, showTooltip } from "./cursor.js";
import { Curves, wishFor } from "./curves.js";
import { downloadButton } from "./download.js";
import { KEYS_HINT, listen } from "./gestures.js";
import { Plot } from "./plot.js";
import { sceneOf } from "./scene.js";
import * as settings from "./settings.js";

export class Chart {
  /** @type {Plot | null} */
  plot = null;
  #curves;
  #head = html("div", { class: "chart-head" });
  #notes = html("div", { class: "notes" });
  #layer = svg("svg", { "aria-hidden": "true" });
  #area;
  #size = { width: 0, height: 0 };
  #isOnScreen = false;
  /** @type {unknown[]} All that the canvas depends on, as last drawn. */
  #drawn = [];
  /** @type {string | null} */
  #refusal = null;

  /** @param {string} metric */
  constructor(metric) {
    this.metric = metric;
    this.#curves = new Curves(metric);
    const description = { role: "application", "aria-label": `Chart of ${metric}`, "aria-description": KEYS_HINT };
    this.#area = html("div", { class: "plot", tabindex: 0, ...description });
    const attributes = { class: "chart", "data-key": metric, "aria-busy": "true" };
    this.element = html("figure", attributes, this.#head, this.#area, this.#notes);
    listen(this.#area, this);
  }

  extent = () => this.#curves.extent();
  #runs = () => pickedRuns().filter(({ metrics }) => metrics.includes(this.metric));
  #wish = () => wishFor(this.#size.width, this.#runs().length);
  isOutdated = () => this.#curves.outdated(this.#runs(), this.#wish()).length > 0;

  showHead() {
    const { metric } = this;
    const isWide = settings.lists("wide", metric);
    this.element.classList.toggle("wide", isWide);
    /** @type {(action: string, text: string, label: string, isOn: boolean) => Element} */
    const button = (action, text, label, isOn) =>
      html("button", { "data-toggle": action, value: metric, "aria-label": `${label} for ${metric}`, title: label, "aria-pressed": String(isOn) }, text);
    show(
      this.#head,
      html("h4", { title: metric }, metric),
      button("except", "log", "Log scale", settings.isLog(metric)),
      button("wide", "wide", "Wide chart", isWide),
      downloadButton(metric),
    );
  }

  /** Apart from drawing, so that the browser lays the page out once for all charts. */
  measure() {
    this.#size = { width: this.#area.clientWidth, height: this.#area.clientHeight };
    const { top, bottom } = this.#area.getBoundingClientRect();
    this.#isOnScreen = top < innerHeight && bottom > 0;
  }

  async fetch() {
    try {
      await this.#curves.fetch(this.#runs(), this.#wish());
      this.#refusal = null;
    } catch (error) {
      if (!(error instanceof ApiError && error.kind === "request")) throw error;
      this.#refusal = error.message;
    }
  }

  /** @param {boolean} mayWait Then a chart off the screen is only marked as busy. Returns whether it waits. */
  draw(mayWait = false) {
    const wish = this.#wish();
    const runs = this.#runs().flatMap(({ run, title }) => {
      const curve = this.#curves.best(run, wish);
      return curve ? { title, curve } : [];
    });
    const inputs = [
      JSON.stringify([wish, this.#size, settings.isLog(this.metric), settings.isClipped(), this.#refusal]),
      matchMedia("(prefers-color-scheme: dark)").matches,
      ...runs.flatMap(({ title, curve }) => [title, curve, colourOf(curve.run)]),
    ];
    this.element.ariaBusy = String(this.isOutdated());
    if (inputs.length === this.#drawn.length && inputs.every((input, at) => input === this.#drawn[at])) return false;
    if (mayWait && !this.#isOnScreen) {
      this.element.ariaBusy = "true";
      return true;
    }
    this.#drawn = inputs;
    const scene = sceneOf(this.metric, runs, this.#size.height);
    const refusal = this.#refusal && { tone: "bad", text: `Cannot be read: ${this.#refusal}.` };
    show(this.#notes, ...[refusal, ...scene.notes].map((note) => note && html("span", { class: note.tone }, `${note.text} `)));
    if (this.plot) {
      this.plot.update(scene, this.#size);
      this.showCursor();
    } else if (runs.length > 0) {
      this.plot = new Plot(this.#area, scene, this.#size);
      this.plot.uPlot.over.append(this.#layer);
    }
    return false;
  }

  showCursor() {
    if (!this.plot) return;
    const { scene, uPlot } = this.plot;
    showCursor(this.#layer, scene, this.plot.frame());
    if (cursor.metric === this.metric) showTooltip(scene, this.plot.frame(), uPlot.over.getBoundingClientRect());
  }

  /** Frees the canvas and the curves. */
  rest() {
    this.plot?.uPlot.destroy();
    this.plot = null;
    this.#drawn = [];
    this.#curves = new Curves(this.metric);
    this.element.ariaBusy = "true";
    show(this.#layer);
  }
}
