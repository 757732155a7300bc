// One chart's card, named after its first metric. A chart holds curves and a canvas only near the screen.
import { ApiError } from "../api.js";
import { html, show, svg } from "../dom.js";
import { cursor, showCursor } from "./cursor.js";
import { Curves, queryFor } from "./curves.js";
import { PLOT_HEIGHT, figureOf } from "./figure.js";
import { KEYS_HINT, listen } from "./gestures.js";
import { headerOf, listenToOptions, optionsOf } from "./header.js";
import { Plot } from "./plot.js";
import { saveFigure } from "./save.js";
import { chartDataOf } from "./data.js";
import { seriesOf } from "./series.js";
import * as settings from "./settings.js";
import { showTooltip } from "./tooltip.js";

export class Chart {
  /** @type {Plot | null} */
  plot = null;
  #curves = new Curves();
  #header = html("div", { class: "chart-head" });
  #options = html("div", { class: "options controls", hidden: true });
  #notes = html("div", { class: "notes" });
  #layer = svg("svg", { "aria-hidden": "true" });
  #area;
  #size = { width: 0, height: 0 };
  #isOnScreen = false;
  /** @type {unknown[]} The inputs of the last draw, to skip an identical one. */
  #drawn = [];
  /** @type {string | null} */
  #errorMessage = null;

  /** @param {string} metric */
  constructor(metric) {
    this.metric = metric;
    const description = { role: "application", "aria-label": `Chart of ${metric}`, "aria-description": KEYS_HINT };
    this.#area = html("div", { class: "plot", tabindex: 0, ...description });
    const attributes = { class: "chart", "data-key": metric, "aria-busy": "true" };
    this.element = html("figure", attributes, this.#header, this.#options, this.#area, this.#notes);
    listen(this.#area, this);
    listenToOptions(this.#options, metric);
    this.#header.addEventListener("click", ({ target }) => {
      const { name } = /** @type {HTMLButtonElement} */ (target);
      if (name === "svg" || name === "png") this.#save(name);
      if (name !== "options") return;
      this.#options.hidden = !this.#options.hidden;
      this.showHeader();
    });
  }

  extent = () => this.#curves.extent();
  #series = () => seriesOf(settings.chartMetrics(this.metric));
  #query = (all = this.#series()) => queryFor(this.#size.width, all.length);
  isOutdated = (all = this.#series()) => this.#curves.outdated(all, this.#query(all)).length > 0;

  showHeader() {
    const showsOptions = !this.#options.hidden;
    this.element.classList.toggle("wide", settings.lists("wide", this.metric));
    show(this.#header, ...headerOf(this.metric, showsOptions));
    show(this.#options, ...(showsOptions ? optionsOf(this.metric) : []));
  }

  /** @param {string} format */
  async #save(format) {
    await this.fetch();
    const name = settings.chartMetrics(this.metric).join(", ");
    await saveFigure(figureOf(chartDataOf(this.metric, this.#cached(), PLOT_HEIGHT), name), name, format);
  }

  #cached(all = this.#series()) {
    const query = this.#query(all);
    return all.flatMap((series) => {
      const curve = this.#curves.best(series, query);
      return curve ? { series, curve } : [];
    });
  }

  /** Reads the chart's size. Separate from drawing, so that the browser does one layout for all charts. */
  measure() {
    this.#size = { width: this.#area.clientWidth, height: this.#area.clientHeight };
    const { top, bottom } = this.#area.getBoundingClientRect();
    this.#isOnScreen = top < innerHeight && bottom > 0;
  }

  async fetch() {
    try {
      await this.#curves.fetch(this.#series(), this.#query());
      this.#errorMessage = null;
    } catch (error) {
      if (!(error instanceof ApiError && error.kind === "request")) throw error;
      this.#errorMessage = error.message;
    }
  }

  /** @param {boolean} mayWait Defer drawing if the chart is off screen. Returns whether it was deferred. */
  draw(mayWait = false) {
    const all = this.#series();
    const curves = this.#cached(all);
    const style = [settings.isLog(this.metric), settings.isClipped(), settings.valueLimits(this.metric)];
    const inputs = [
      JSON.stringify([this.#query(all), this.#size, style, this.#errorMessage]),
      matchMedia("(prefers-color-scheme: dark)").matches,
      ...curves.flatMap(({ series, curve }) => [series.title, series.colour, curve]),
    ];
    this.element.ariaBusy = String(this.isOutdated(all));
    if (inputs.length === this.#drawn.length && inputs.every((input, at) => input === this.#drawn[at])) return false;
    if (mayWait && !this.#isOnScreen) {
      this.element.ariaBusy = "true";
      return true;
    }
    this.#drawn = inputs;
    const data = chartDataOf(this.metric, curves, this.#size.height);
    const errorNote = this.#errorMessage && { tone: "bad", text: `Cannot load this chart: ${this.#errorMessage}.` };
    show(this.#notes, ...[errorNote, ...data.notes].map((note) => note && html("span", { class: note.tone }, `${note.text} `)));
    if (this.plot) {
      this.plot.update(data, this.#size);
      this.showCursor();
    } else if (curves.length > 0) {
      this.plot = new Plot(this.#area, data, this.#size);
      this.plot.uPlot.over.append(this.#layer);
    }
    return false;
  }

  showCursor() {
    if (!this.plot) return;
    const { data, uPlot } = this.plot;
    showCursor(this.#layer, data, this.plot.frame());
    if (cursor.metric !== this.metric || cursor.x === null) return;
    const area = uPlot.over.getBoundingClientRect();
    showTooltip({ data, area, left: area.left + this.plot.frame().x(cursor.x) });
  }

  /** Frees the canvas and the curves. */
  unload() {
    this.plot?.uPlot.destroy();
    this.plot = null;
    this.#drawn = [];
    this.#curves = new Curves();
    this.element.ariaBusy = "true";
    show(this.#layer);
  }
}
