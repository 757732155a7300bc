// One uPlot, which lays out the axes and the canvas. Each run has its own steps, which uPlot's
// series cannot have, so the lines are painted in its hook.
import { formatX, STEP_TICKS, TIME_TICKS } from "./axes.js";
import { FONT, LANE_PIXELS, Painter, themeColour } from "./paint.js";
import { frameOf } from "./trace.js";

/** @typedef {import("./data.js").ChartData} ChartData */

const GAP_PIXELS = 5;
const RIGHT_PIXELS = 10;
const measurer = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
measurer.font = FONT;

/** @param {string} text */
const widthOf = (text) => measurer.measureText(text).width;

export class Plot {
  /** @param {HTMLElement} parent @param {ChartData} data @param {{width: number, height: number}} size */
  constructor(parent, data, size) {
    this.data = data;
    /** @type {uPlot.Options} */
    const options = {
      ...size,
      padding: [LANE_PIXELS, RIGHT_PIXELS, 0, 0],
      legend: { show: false },
      // uPlot's own cursor supports only the mouse.
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [this.data.span.from, this.data.span.to] },
        // In shares of the height, since uPlot's ticks end at 1e32 and a diverging loss does not.
        y: { range: [0, 1] },
      },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: this.#axes(),
      hooks: { draw: [(plot) => this.#paint(plot)] },
    };
    this.uPlot = new uPlot(options, this.#corners(), parent);
  }

  /** @type {(data: ChartData, size: {width: number, height: number}) => void} */
  update(data, size) {
    this.data = data;
    this.uPlot.batch(() => {
      this.uPlot.setData(this.#corners());
      // Also lays the axes out again.
      this.uPlot.setSize(size);
      this.uPlot.redraw(false, true);
    });
  }

  frame({ bbox } = this.uPlot) {
    return frameOf(this.data, bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio);
  }

  /** @returns {uPlot.AlignedData} */
  #corners() {
    return [[this.data.span.from, this.data.span.to], [0, 1]];
  }

  /** @returns {uPlot.Axis[]} */
  #axes() {
    const style = {
      font: FONT,
      gap: GAP_PIXELS,
      stroke: () => themeColour("muted"),
      grid: { stroke: () => themeColour("rule"), width: 1 },
      ticks: { show: false },
    };
    /** @param {number} x */
    const label = (x) => formatX(x, this.data.isByTime);
    /** @type {(plot: uPlot, x: number) => boolean} */
    const fits = (plot, x) => {
      const [middle, half] = [plot.valToPos(x, "x", true) / uPlot.pxRatio, widthOf(label(x)) / 2];
      return middle >= half && middle + half <= plot.width;
    };
    return [
      {
        ...style,
        size: 22,
        incrs: () => (this.data.isByTime ? TIME_TICKS : STEP_TICKS),
        space: (_, __, from, to) => 22 + Math.max(24, widthOf(label(to - from > 10 ? Math.round(to) : to))),
        // Skip a label that would be cut off, since it would read as another number.
        values: (plot, ticks) => ticks.map((x) => (fits(plot, x) ? label(x) : null)),
      },
      {
        ...style,
        size: () => Math.max(24, ...this.data.axis.labels.map(widthOf)) + GAP_PIXELS + 3,
        splits: () => this.data.axis.ticks.map(this.data.axis.height),
        values: () => this.data.axis.labels,
      },
    ];
  }

  /** @param {uPlot} plot */
  #paint(plot) {
    plot.ctx.save();
    plot.ctx.setTransform(uPlot.pxRatio, 0, 0, uPlot.pxRatio, plot.bbox.left, plot.bbox.top);
    new Painter(plot.ctx, this.data, this.frame(plot)).paint();
    plot.ctx.restore();
  }
}
