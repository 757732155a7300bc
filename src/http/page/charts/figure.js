// Lays a chart out as a figure for a paper's column: black on white, with axis names and a legend.
import { capitalise, formatCount, shortenNames } from "../format.js";
import { pickedUnit } from "../picked.js";
import { STEP_TICKS, TIME_TICKS, formatX } from "./axes.js";
import * as settings from "./settings.js";
import { BAND_OPACITY, PARTIAL_DASH, PathText, RAW_OPACITY, frameOf, trace, traceBand } from "./trace.js";

/**
 * @typedef {import("./data.js").ChartData} ChartData
 * @typedef {import("./data.js").Line} Line
 * @typedef {import("./trace.js").Frame} Frame
 * @typedef {{path: string, stroke?: string, fill?: string, width?: number, dash?: number[], opacity?: number}} Shape
 * @typedef {{text: string, x: number, y: number, anchor: "start" | "middle" | "end", colour?: string, isVertical?: boolean}} Text
 * @typedef {{width: number, height: number, area: {left: number, top: number, width: number, height: number},
 *   clipped: Shape[], shapes: Shape[], texts: Text[]}} Figure
 *   In CSS pixels, 96 to the inch, from the plotting area's top left corner.
 */

/** In CSS pixels: the figure is 3.5 inches wide, and its font is 8 points. */
const WIDTH = 336;
export const FONT_PIXELS = 32 / 3;
export const FONT_FAMILY = "Helvetica, Arial, sans-serif";
export const PLOT_HEIGHT = 180;
const ROW = 13;
const MARGIN = 4;
const SAMPLE_WIDTH = 20;
const MAX_IN_LEGEND = 24;
const MAX_NAME_LENGTH = 40;
/** Another program may show the text in a font that is a little wider. */
const WIDTH_ALLOWANCE = 1.06;

const measurer = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
measurer.font = `${FONT_PIXELS}px ${FONT_FAMILY}`;

/** @param {string} text */
const widthOf = (text) => measurer.measureText(text).width * WIDTH_ALLOWANCE;

/** @type {(text: string, width: number) => string[]} Breaks after a space where it can. */
function wrapped(text, width) {
  const lines = [""];
  for (const piece of text.split(/(?<= )/).flatMap((word) => (widthOf(word) > width ? [...word] : word))) {
    if (widthOf(lines[lines.length - 1] + piece.trimEnd()) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines.map((line) => line.trimEnd());
}

/** @type {(data: ChartData, frame: Frame) => number[]} */
function xTicks({ span: { from, to }, isByTime }, frame) {
  const room = 14 + Math.max(16, widthOf(formatX(to - from > 10 ? Math.round(to) : to, isByTime)));
  const step = (isByTime ? TIME_TICKS : STEP_TICKS).find((own) => (own / (to - from)) * frame.width >= room) ?? to - from;
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
}

/** @type {(x: number, y: number) => string} */
const dot = (x, y) => `M${x - 1.6},${y}a1.6,1.6 0 1 0 3.2,0a1.6,1.6 0 1 0 -3.2,0`;

/** @type {(data: ChartData, frame: Frame, line: Line) => Shape[]} */
function strokes(data, frame, line) {
  const { curve, series } = line;
  /** @type {(values: unknown[], width: number, opacity: number) => Shape[]} */
  function along(values, width, opacity) {
    const [whole, partial] = [new PathText(), new PathText()];
    const isolated = trace(data, frame, line, values, whole, partial).map((at) => dot(frame.x(curve.x[at]), frame.y(Number(values[at]))));
    return [
      { path: whole.text, stroke: series.colour, width, opacity, dash: series.dash },
      { path: partial.text, stroke: series.colour, width, opacity, dash: PARTIAL_DASH },
      { path: isolated.join(""), fill: series.colour, opacity },
    ];
  }
  const width = line.end - line.start > frame.width / 2 ? 0.8 : 1.4;
  return data.isSmoothed ? [...along(curve.value, 0.6, RAW_OPACITY), ...along(curve.smoothed ?? [], 1.4, 1)] : along(curve.value, width, 1);
}

/** @type {(frame: Frame, line: Line) => string} A cross above the chart where each stretch of NaN or infinity begins. */
function crosses(frame, { curve, start, end }) {
  const isBroken = (/** @type {number} */ at) => at >= start && at < end && typeof curve.value[at] === "string";
  return curve.x.map((x, at) => (isBroken(at) && !isBroken(at - 1) ? `M${frame.x(x) - 2.5},-8l5,5m0,-5l-5,5` : "")).join("");
}

/** @param {ChartData} data */
function caption({ lines, isSmoothed }) {
  const means = lines.filter(({ series }) => series.kind === "group");
  const parts = [
    means.length > 0 && "Mean ± 1 s.d.",
    means.some(({ partial }) => partial.size > 0) && "Dashed: not all runs.",
    isSmoothed && `Smoothing ${settings.smoothing()}.`,
    lines.some(({ curve }) => curve.non_finite > 0) && "×: NaN or infinite.",
  ];
  return parts.filter(Boolean).join(" ");
}

/** @type {(figure: Figure, lines: Line[], top: number) => number} Returns where the legend ends. */
function addLegend({ shapes, texts, area }, lines, top) {
  const [left, right] = [MARGIN - area.left, WIDTH - MARGIN - area.left];
  const shown = lines.length > MAX_IN_LEGEND ? lines.slice(0, MAX_IN_LEGEND - 1) : lines;
  const titles = shortenNames(shown.map(({ series }) => series.title), MAX_NAME_LENGTH);
  const widest = Math.min(Math.max(0, ...titles.map(widthOf)) + SAMPLE_WIDTH + 12, right - left);
  const columns = Math.floor((right - left) / widest);
  let y = top;
  for (let first = 0; first < shown.length; first += columns) {
    const heights = shown.slice(first, first + columns).map(({ series }, column) => {
      const x = left + (column * (right - left)) / columns;
      shapes.push({ path: `M${x},${y}h${SAMPLE_WIDTH - 4}`, stroke: series.colour, width: 1.8, dash: series.dash });
      const rows = wrapped(titles[first + column], right - x - SAMPLE_WIDTH);
      texts.push(...rows.map((text, row) => /** @type {Text} */ ({ text, x: x + SAMPLE_WIDTH, y: y + row * ROW, anchor: "start" })));
      return rows.length * ROW;
    });
    y += Math.max(...heights);
  }
  if (shown.length === lines.length) return y;
  texts.push({ text: `and ${formatCount(lines.length - shown.length)} more`, x: left + SAMPLE_WIDTH, y, anchor: "start" });
  return y + ROW;
}

/** @type {(data: ChartData, name: string) => Figure} `name` labels the y axis. */
export function figureOf(data, name) {
  const lines = data.lines.filter(({ curve }) => curve.x.length > 0);
  const nameRows = wrapped(name, PLOT_HEIGHT);
  const left = MARGIN + nameRows.length * ROW + Math.max(12, ...data.axis.labels.map(widthOf)) + 8;
  const right = 2 + Math.max(MARGIN, widthOf(formatX(Math.round(data.span.to), data.isByTime)) / 2);
  const area = { left, top: 11, width: WIDTH - left - right, height: PLOT_HEIGHT };
  const frame = frameOf(data, area.width, area.height);
  const [xs, ys] = [xTicks(data, frame), data.axis.ticks.map(frame.y)];
  const bands = lines.map((line) => {
    const outline = new PathText();
    traceBand(data, frame, line, outline);
    return { path: outline.text, fill: line.series.colour, opacity: BAND_OPACITY };
  });
  const grid = [...xs.map((x) => `M${frame.x(x)},0V${area.height}`), ...ys.map((y) => `M0,${y}H${area.width}`)];
  const marks = [...xs.map((x) => `M${frame.x(x)},${area.height}v3`), ...ys.map((y) => `M0,${y}h-3`)];
  /** @type {Figure} */
  const figure = {
    width: WIDTH,
    height: 0,
    area,
    clipped: [{ path: grid.join(""), stroke: "#e4e4e4", width: 0.6 }, ...bands, ...lines.flatMap((line) => strokes(data, frame, line))],
    shapes: [
      { path: `M0,0V${area.height}H${area.width}${marks.join("")}`, stroke: "#000000", width: 0.8 },
      ...lines.map((line) => ({ path: crosses(frame, line), stroke: line.series.colour, width: 1.2 })),
    ],
    texts: [{ text: data.isByTime ? "Time" : capitalise(pickedUnit()), x: area.width / 2, y: area.height + 2 * ROW - 2, anchor: "middle" }],
  };
  const { texts } = figure;
  for (const x of xs) {
    const text = formatX(x, data.isByTime);
    // Skip a label that would be cut off, since it would read as another number.
    if (left + frame.x(x) + widthOf(text) / 2 <= WIDTH) texts.push({ text, x: frame.x(x), y: area.height + ROW - 2, anchor: "middle" });
  }
  ys.forEach((y, at) => texts.push({ text: data.axis.labels[at], x: -5, y, anchor: "end" }));
  nameRows.forEach((text, row) => texts.push({ text, x: MARGIN + (row + 0.5) * ROW - left, y: area.height / 2, anchor: "middle", isVertical: true }));
  let bottom = addLegend(figure, lines, area.height + 3 * ROW + 1);
  for (const text of wrapped(caption(data), WIDTH - 2 * MARGIN).filter(Boolean)) {
    texts.push({ text, x: MARGIN - left, y: bottom, anchor: "start", colour: "#444444" });
    bottom += ROW;
  }
  return { ...figure, height: Math.ceil(area.top + bottom - ROW / 2 + MARGIN) };
}
