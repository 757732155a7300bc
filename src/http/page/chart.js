// Values against round, as SVG.
import { formatNumber, html, svg } from "./dom.js";

/** @typedef {[number, number | string | null]} Point a round and its value; null is a gap */
/** @typedef {{title: string, colour: string, points: Point[]}} Line */

const HEIGHT = 300;
const MARGIN = { top: 12, right: 16, bottom: 40, left: 62 };
const MOST_DOTS = 80;

/** @type {(low: number, high: number, count: number, leastStep?: number) => number[]} */
function roundTicks(low, high, count, leastStep = 0) {
  const rough = (high - low) / count;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, unit * ([1, 2, 5].find((n) => n * unit >= rough) ?? 10));
  const first = Math.ceil(low / step);
  const length = Math.min(20, Math.floor(high / step) - first + 1);
  return Array.from({ length }, (_, at) => (first + at) * step);
}

/** @type {(low: number, high: number) => number[]} */
function logTicks(low, high) {
  if (high - low < 1) return roundTicks(10 ** low, 10 ** high, 6);
  if (high - low > 3) return roundTicks(low, high, 6, 1).map((power) => 10 ** power);
  const powers = roundTicks(Math.floor(low), Math.ceil(high), 6, 1);
  const ticks = powers.flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));
  return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
}

/** @type {(values: number[], padding: number) => [number, number]} */
function extent(values, padding) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const room = high > low ? (high - low) * padding : Math.abs(low) * padding || 1;
  return [low - room, high + room];
}

/**
 * A path that breaks wherever a position is missing.
 * @param {([number, number] | null)[]} positions
 */
export function pathThrough(positions) {
  /** @type {(xy: [number, number], at: number) => string} */
  const step = ([x, y], at) => `${positions[at - 1] ? "L" : "M"}${x.toFixed(2)},${y.toFixed(2)}`;
  // The empty step draws a point that has no neighbour.
  return positions.map((xy, at) => (xy ? `${step(xy, at)}h0` : "")).join("");
}

export class Chart {
  /** @param {HTMLElement} parent */
  constructor(parent) {
    this.parent = parent;
    /** @type {number | null} */
    this.pointerX = null;
    this.showCursor = () => {};
    for (const type of /** @type {const} */ (["pointermove", "pointerdown", "pointerleave"])) {
      parent.addEventListener(type, (event) => {
        const hasLeft = type === "pointerleave" && event.pointerType === "mouse";
        this.pointerX = hasLeft ? null : event.clientX - parent.getBoundingClientRect().left;
        this.showCursor();
      });
    }
  }

  /** @type {(lines: Line[], isLog: boolean) => void} */
  draw(lines, isLog) {
    /** @type {(value: Point[1]) => value is number} */
    const isDrawn = (value) => typeof value === "number" && (!isLog || value > 0);
    /** @param {number} value */
    const scaled = (value) => (isLog ? Math.log10(value) : value);
    const points = lines.flatMap((line) => line.points);
    const values = points.map(([, value]) => value).filter(isDrawn);
    if (values.length === 0) {
      const wanted = isLog ? "positive value" : "finite value";
      const why = lines.length ? `No ${wanted} of this metric yet.` : "Tick a run to plot it.";
      this.showCursor = () => {};
      this.parent.replaceChildren(html("div", { class: "empty" }, why));
      return;
    }
    const width = this.parent.clientWidth;
    const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
    const [first, last] = extent(points.map(([round]) => round), 0);
    const [low, high] = extent(values.map(scaled), 0.05);
    /** @param {number} round */
    const x = (round) => MARGIN.left + ((round - first) / (last - first)) * (right - MARGIN.left);
    /** @param {number} value */
    const y = (value) => bottom - ((scaled(value) - low) / (high - low)) * (bottom - MARGIN.top);

    const plot = svg("svg", { width, height: HEIGHT, role: "img", "aria-label": "Value by round" });
    for (const tick of isLog ? logTicks(low, high) : roundTicks(low, high, 6)) {
      const label = { class: "y", x: MARGIN.left - 8, y: y(tick), dy: 4, "text-anchor": "end" };
      plot.append(svg("path", { class: "grid", d: `M${MARGIN.left},${y(tick)}H${right}` }));
      plot.append(svg("text", label, formatNumber(tick)));
    }
    for (const tick of roundTicks(first, last, Math.max(2, width / 110), 1)) {
      const label = { class: "x", x: x(tick), y: bottom + 18, "text-anchor": "middle" };
      plot.append(svg("path", { class: "grid", d: `M${x(tick)},${MARGIN.top}V${bottom}` }));
      plot.append(svg("text", label, String(tick)));
    }
    const middle = (MARGIN.left + right) / 2;
    plot.append(svg("text", { x: middle, y: HEIGHT - 5, "text-anchor": "middle" }, "Round"));
    for (const line of lines) {
      /** @type {([number, number] | null)[]} */
      const positions = line.points.map(([at, v]) => (isDrawn(v) ? [x(at), y(v)] : null));
      const dotted = positions.length <= MOST_DOTS ? positions : [];
      const dots = dotted.flatMap((xy) => (xy ? svg("circle", { cx: xy[0], cy: xy[1], r: 2.5 }) : []));
      const path = svg("path", { class: "curve", d: pathThrough(positions) });
      plot.append(svg("g", { class: line.colour }, path, ...dots));
    }

    /** @type {(line: Line, text: string) => Element} */
    const entry = (line, text) => html("div", {}, html("span", { class: line.colour }, "● "), text);
    const legend = html("div", { class: "legend" }, ...lines.map((l) => entry(l, l.title)));
    const cursor = plot.appendChild(svg("path", { class: "cursor" }));
    const tooltip = /** @type {HTMLElement} */ (html("div", { class: "tooltip" }));
    this.parent.replaceChildren(plot, legend, tooltip);
    this.showCursor = () => {
      const pointer = this.pointerX;
      tooltip.hidden = pointer === null;
      if (pointer === null) return cursor.removeAttribute("d");
      /** @param {Point} point */
      const distance = ([round]) => Math.abs(x(round) - pointer);
      const [round] = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      const rows = lines.map((line) => {
        const value = line.points.find(([own]) => own === round)?.[1] ?? "no value";
        return entry(line, formatNumber(value));
      });
      tooltip.replaceChildren(html("div", { class: "muted" }, `Round ${round}`), ...rows);
      const isLeft = x(round) < middle;
      tooltip.style.left = isLeft ? `${x(round) + 12}px` : "";
      tooltip.style.right = isLeft ? "" : `${width - x(round) + 12}px`;
      cursor.setAttribute("d", `M${x(round)},${MARGIN.top}V${bottom}`);
    };
    this.showCursor();
  }
}
