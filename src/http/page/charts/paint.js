// Paints a chart's lines, and marks what a line alone would hide.
import { formatNumber } from "../format.js";
import { BAND_OPACITY, PARTIAL_DASH, RAW_OPACITY, trace, traceBand } from "./trace.js";

/**
 * @typedef {import("./data.js").ChartData} ChartData
 * @typedef {import("./data.js").Line} Line
 * @typedef {import("./trace.js").Frame} Frame
 * @typedef {import("./trace.js").Pen} Pen
 */

export const FONT = "11px system-ui, sans-serif";
/** The height of the strip above the plotting area, where NaN and infinite values are marked. */
export const LANE_PIXELS = 16;
const DOT_SPACING_PIXELS = 7;
const ARROW_SPACING_PIXELS = 10;
/** If all lines together are longer than this, they are drawn as hairlines, which is many times faster. */
const MAX_THICK_PIXELS = 20000;
/** With more spikes than this, a chart is just noisy, and they are not marked. */
const MAX_SPIKES = 6;

/** @param {string} name A colour of the page's style. */
export const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export class Painter {
  /** @type {{left: number, right: number, y: number}[]} */
  #labels = [];

  /** @param {CanvasRenderingContext2D} canvas @param {ChartData} data @param {Frame} frame */
  constructor(canvas, data, frame) {
    this.canvas = canvas;
    this.data = data;
    this.frame = frame;
    this.background = themeColour("card");
  }

  paint() {
    const { canvas, data, frame } = this;
    const hairline = 1 / devicePixelRatio;
    const isNoisy = data.lines.some(({ start, end }) => end - start > frame.width);
    canvas.save();
    canvas.beginPath();
    canvas.rect(0, 0, frame.width, frame.height);
    canvas.clip();
    canvas.lineJoin = "bevel";
    canvas.globalAlpha = BAND_OPACITY;
    for (const line of data.lines.filter(({ curve }) => curve.deviation)) {
      const band = new Path2D();
      traceBand(data, frame, line, band);
      canvas.fillStyle = line.series.colour;
      canvas.fill(band);
    }
    canvas.globalAlpha = data.isSmoothed ? RAW_OPACITY : 1;
    canvas.lineWidth = this.#isDense("value") ? hairline : isNoisy || data.isSmoothed ? 1 : 1.75;
    const isolated = data.lines.map((line) => this.#stroke(line, line.curve.value));
    canvas.globalAlpha = 1;
    canvas.lineWidth = this.#isDense("smoothed") ? hairline : 1.5;
    if (data.isSmoothed) for (const line of data.lines) this.#stroke(line, line.curve.smoothed ?? []);
    canvas.restore();

    Object.assign(canvas, { font: FONT, textAlign: "left", textBaseline: "middle", lineWidth: 1.5 });
    for (const line of data.lines) this.#markNonFinite(line);
    const spikes = data.lines.flatMap((line, at) => this.#markPoints(line, new Set(isolated[at])));
    if (spikes.length <= MAX_SPIKES) for (const { x, y, colour } of spikes) this.#dot(x, y, 2.5, colour);
  }

  /** @param {"value" | "smoothed"} which */
  #isDense(which) {
    let [length, lastX, lastY] = [0, 0, 0];
    /** @type {Pen} */
    const measurer = {
      moveTo: (x, y) => void ([lastX, lastY] = [x, y]),
      lineTo(x, y) {
        length += Math.abs(x - lastX) + Math.abs(y - lastY);
        measurer.moveTo(x, y);
      },
    };
    return this.data.lines.some((line) => {
      trace(this.data, this.frame, line, line.curve[which] ?? [], measurer);
      return length > MAX_THICK_PIXELS;
    });
  }

  /** @type {(line: Line, values: unknown[]) => number[]} */
  #stroke(line, values) {
    const [solid, dashed] = [new Path2D(), new Path2D()];
    const isolated = trace(this.data, this.frame, line, values, solid, dashed);
    this.canvas.strokeStyle = line.series.colour;
    this.#dash(solid, line.series.dash);
    if (line.partial.size > 0) this.#dash(dashed);
    return isolated;
  }

  /** @param {Path2D} path */
  #dash(path, pattern = PARTIAL_DASH) {
    this.canvas.setLineDash(pattern);
    this.canvas.stroke(path);
    this.canvas.setLineDash([]);
  }

  /**
   * Each stretch of NaN or infinity gets a bar above the chart, a dashed line where it begins, and its name.
   * @param {Line} line
   */
  #markNonFinite({ curve, series: { colour }, start, end }) {
    const { canvas, frame } = this;
    const alarm = themeColour("bad");
    let lastX = -Infinity;
    for (let at = Math.max(start - 1, 0); at < end; at++) {
      const value = curve.value[at];
      if (typeof value !== "string") continue;
      const first = at;
      while (at < end && typeof curve.value[at + 1] === "string") at++;
      if (at < start) continue;
      const [left, right] = [Math.max(frame.x(curve.x[first]), 0), Math.min(frame.x(curve.x[at]), frame.width)];
      canvas.fillStyle = colour;
      canvas.fillRect(left - 3, -4, right - left + 6, 4);
      if (left - lastX > 4 * DOT_SPACING_PIXELS) {
        canvas.strokeStyle = colour;
        this.#dash(new Path2D(`M${left},0V${frame.height}`));
      }
      lastX = right;
      this.#label(value, left, 6 - LANE_PIXELS, alarm);
    }
  }

  /** @type {(line: Line, isolated: Set<number>) => {x: number, y: number, colour: string}[]} Returns the spikes. */
  #markPoints(line, isolated) {
    const { data, frame } = this;
    const { curve, start, end, partial } = line;
    const { colour, kind } = line.series;
    const length = frame.x(curve.x[end - 1]) - frame.x(curve.x[start]);
    const isSparse = curve.points <= end - start && (end - start - 1) * DOT_SPACING_PIXELS <= length;
    const spikes = [];
    let arrowX = -Infinity;
    for (let at = start; at < end; at++) {
      const value = curve.value[at];
      if (typeof value !== "number") continue;
      const x = frame.x(curve.x[at]);
      if (!data.isDrawn(value)) {
        this.#arrow(x, frame.height, 1, colour);
        continue;
      }
      const y = frame.y(value);
      const share = kind !== "group" && partial.get(curve.round[at]);
      if (y < 0 || y > frame.height) {
        // Space the arrows out, or a run that stays off the chart would fill its edge with them.
        if (x - arrowX < ARROW_SPACING_PIXELS) continue;
        arrowX = x;
        this.#arrow(x, y < 0 ? 0 : frame.height, Math.sign(y), colour);
        if (y < 0) this.#label(formatNumber(value, 3), x, 6 - LANE_PIXELS, colour);
      } else if (share) {
        this.#dot(x, y, 4, colour);
        this.#dot(x, y, 2.5, this.background);
        if (isSparse || at === end - 1) this.#label(share, x, y < 20 ? y + 13 : y - 12, themeColour("text"));
      } else if ((isSparse && kind !== "group") || isolated.has(at)) {
        this.#dot(x, y, 2.5, colour);
      } else if (this.#isSpike(curve.value, at, y)) {
        spikes.push({ x, y, colour });
      }
    }
    return spikes;
  }

  /** @type {(values: unknown[], at: number, y: number) => boolean} */
  #isSpike(values, at, y) {
    const { data, frame } = this;
    const before = values[at - 1];
    const after = values[at + 1];
    if (!data.isDrawn(before) || !data.isDrawn(after)) return false;
    const rise = frame.y(before) - y;
    const fall = frame.y(after) - y;
    return rise * fall > 0 && Math.min(Math.abs(rise), Math.abs(fall)) > frame.height / 3;
  }

  /** @type {(x: number, y: number, radius: number, colour: string) => void} */
  #dot(x, y, radius, colour) {
    this.canvas.fillStyle = colour;
    this.canvas.beginPath();
    this.canvas.arc(x, y, radius, 0, 2 * Math.PI);
    this.canvas.fill();
  }

  /** @type {(x: number, y: number, direction: number, colour: string) => void} Points off the chart. */
  #arrow(x, y, direction, colour) {
    this.canvas.fillStyle = colour;
    this.canvas.fill(new Path2D(`M${x},${y + 3 * direction}l4,${-7 * direction}h-8z`));
  }

  /** @type {(text: string, x: number, y: number, colour: string) => void} Skipped if it overlaps another. */
  #label(text, x, y, colour) {
    const { width } = this.canvas.measureText(text);
    const left = Math.max(Math.min(x - width / 2, this.frame.width + 6 - width), 0);
    const right = left + width + 4;
    if (this.#labels.some((old) => old.left < right && left < old.right && Math.abs(old.y - y) < 12)) return;
    this.#labels.push({ left, right, y });
    this.canvas.fillStyle = colour;
    this.canvas.fillText(text, left, y);
  }
}
