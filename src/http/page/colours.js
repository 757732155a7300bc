// The colours of runs and groups. Each is legible on light and dark backgrounds.

/** OKLCH lightness, chroma and hue. The hues differ widely, so any few are easy to tell apart. */
const DISTINCT = [
  [0.62, 0.18, 255],
  [0.7, 0.18, 55],
  [0.63, 0.17, 152],
  [0.69, 0.21, 345],
  [0.79, 0.16, 98],
  [0.52, 0.22, 305],
  [0.56, 0.22, 25],
  [0.52, 0.11, 75],
];
export const DISTINCT_COLOURS = DISTINCT.length;
/** Further hues are this many degrees apart, so that none repeats. */
const GOLDEN_ANGLE = 137.508;
const FURTHER_LIGHTNESSES = [0.74, 0.55, 0.65];

const swatch = /** @type {OffscreenCanvasRenderingContext2D} */ (
  new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })
);
/** @type {Map<number, string>} */
const known = new Map();

/**
 * The slot's colour as `#rrggbb`, which every SVG viewer supports and a canvas strokes fastest.
 * @param {number} slot
 */
export function colourIn(slot) {
  let colour = known.get(slot);
  if (!colour) {
    const further = [FURTHER_LIGHTNESSES[slot % 3], 0.13, (200 + (slot - DISTINCT_COLOURS) * GOLDEN_ANGLE) % 360];
    swatch.fillStyle = `oklch(${(DISTINCT[slot] ?? further).join(" ")})`;
    swatch.fillRect(0, 0, 1, 1);
    const channels = [...swatch.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    known.set(slot, (colour = `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`));
  }
  return colour;
}
