// Saves a figure as SVG or PNG.
import { html, svg } from "../dom.js";
import { FONT_FAMILY, FONT_PIXELS } from "./figure.js";

/**
 * @typedef {import("./figure.js").Figure} Figure
 * @typedef {import("./figure.js").Shape} Shape
 */

const PIXELS_PER_INCH = 96;
/** 576 dots to the inch at a column's width. */
const PNG_SCALE = 6;
/** The offset from a line's middle to its baseline, since not all SVG viewers can centre text vertically. */
const BASELINE = 0.35 * FONT_PIXELS;

/** @param {Figure} figure */
function asSvg({ width, height, area, clipped, shapes, texts }) {
  /** @param {Shape[]} all */
  const paths = (all) =>
    all.filter(({ path }) => path).map(({ path, stroke, fill, width, dash, opacity }) =>
      svg("path", { d: path, stroke, fill: fill ?? "none", "stroke-width": width, "stroke-dasharray": dash?.join(" ") || null, opacity }),
    );
  const labels = texts.map(({ text, x, y, anchor, colour, isVertical }) => {
    const place = isVertical ? { transform: `translate(${x + BASELINE},${y}) rotate(-90)` } : { x, y: y + BASELINE };
    // XML has no way to write control characters.
    return svg("text", { ...place, "text-anchor": anchor, fill: colour }, text.replace(/[\0-\x1f\ufffe\uffff]/g, "\ufffd"));
  });
  const size = { width: `${width / PIXELS_PER_INCH}in`, height: `${height / PIXELS_PER_INCH}in`, viewBox: `0 0 ${width} ${height}` };
  const root = svg(
    "svg",
    { ...size, "font-family": FONT_FAMILY, "font-size": FONT_PIXELS.toFixed(2), "stroke-linejoin": "round" },
    svg("clipPath", { id: "area" }, svg("rect", { width: area.width, height: area.height })),
    svg("rect", { width, height, fill: "#ffffff" }),
    svg("g", { transform: `translate(${area.left},${area.top})` }, svg("g", { "clip-path": "url(#area)" }, ...paths(clipped)), ...paths(shapes), ...labels),
  );
  return new Blob([new XMLSerializer().serializeToString(root)], { type: "image/svg+xml" });
}

/** @param {Figure} figure */
function asPng({ width, height, area, clipped, shapes, texts }) {
  const picture = new OffscreenCanvas(width * PNG_SCALE, height * PNG_SCALE);
  const canvas = /** @type {OffscreenCanvasRenderingContext2D} */ (picture.getContext("2d"));
  /** @param {Shape} shape */
  function paint({ path, stroke, fill, width, dash, opacity }) {
    Object.assign(canvas, { strokeStyle: stroke, fillStyle: fill, lineWidth: width, globalAlpha: opacity ?? 1, lineJoin: "round" });
    canvas.setLineDash(dash ?? []);
    canvas[stroke ? "stroke" : "fill"](new Path2D(path));
  }
  canvas.scale(PNG_SCALE, PNG_SCALE);
  paint({ path: `M0,0H${width}V${height}H0`, fill: "#ffffff" });
  canvas.translate(area.left, area.top);
  canvas.save();
  canvas.clip(new Path2D(`M0,0H${area.width}V${area.height}H0`));
  clipped.forEach(paint);
  canvas.restore();
  shapes.forEach(paint);
  for (const { text, x, y, anchor, colour, isVertical } of texts) {
    canvas.save();
    Object.assign(canvas, { font: `${FONT_PIXELS}px ${FONT_FAMILY}`, fillStyle: colour ?? "#000000", textAlign: anchor.replace("middle", "center") });
    canvas.translate(x, y);
    canvas.rotate(isVertical ? -Math.PI / 2 : 0);
    canvas.fillText(text, 0, BASELINE);
    canvas.restore();
  }
  return picture.convertToBlob();
}

/** @type {(figure: Figure, name: string, format: string) => Promise<void>} The format is "svg" or "png". */
export async function saveFigure(figure, name, format) {
  const href = URL.createObjectURL(format === "svg" ? asSvg(figure) : await asPng(figure));
  html("a", { href, download: `${name.replace(/[^\p{L}\p{N}_]+/gu, "-").slice(0, 60)}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
