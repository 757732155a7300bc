// Numbers and times as people read them.

/** @typedef {number | string} Value A number, or the API's word for one that is not finite. */

const CONTEXT_CHARACTERS = 8;

/**
 * Rounds to `digits` significant digits but keeps the integer part. Very large or small values get an
 * exponent.
 * @type {(value: Value, digits?: number) => string}
 */
export function formatNumber(value, digits = 5) {
  if (typeof value === "string") return value;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** @type {(count: number) => string} */
export const formatCount = new Intl.NumberFormat("en-US").format;

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Such as "12.5 ms", "3.2 s", "4 min 10 s" or "2 d 5 h".
 * @param {number} seconds
 * @returns {string}
 */
export function formatDuration(seconds) {
  if (Math.abs(seconds) < 5e-5) return "0 s";
  if (seconds < 0) return `-${formatDuration(-seconds)}`;
  if (seconds < 0.1) return `${Number((seconds * 1000).toFixed(1))} ms`;
  if (seconds < 59.95) return `${Number(seconds.toPrecision(3))} s`;
  /** @type {(count: number, per: number, large: string, small: string) => string} */
  const pair = (count, per, large, small) =>
    `${Math.floor(count / per)} ${large}${count % per ? ` ${count % per} ${small}` : ""}`;
  if (seconds < 3599.5) return pair(Math.round(seconds), 60, "min", "s");
  if (seconds < 86370) return pair(Math.round(seconds / 60), 60, "h", "min");
  return pair(Math.round(seconds / 3600), 24, "d", "h");
}

/** @param {string} word */
export const capitalise = (word) => word[0].toUpperCase() + word.slice(1);

/** @type {(mean: Value | null, deviation: Value | null | undefined) => string | null} The mean has digits to match the deviation's two. */
export function formatSpread(mean, deviation) {
  if (typeof mean !== "number" || typeof deviation !== "number") return mean === null ? null : formatNumber(mean);
  const digits = Math.floor(Math.log10(Math.abs(mean))) - Math.floor(Math.log10(deviation)) + 3;
  return `${formatNumber(mean, Math.min(Math.max(digits || 5, 3), 7))} ± ${formatNumber(deviation, 3)}`;
}

/**
 * Shortens long names by cutting their common prefix and suffix, so that the differences stay visible.
 * @type {(names: string[], maxLength: number) => string[]}
 */
export function shortenNames(names, maxLength) {
  const long = [...new Set(names.filter((name) => name.length > maxLength))].map((name) => [...name]);
  /** @type {(at: (place: number) => number) => number} */
  const shared = (at) => Math.max(0, long[0].findIndex((_, place) => long.some((own) => own.at(at(place)) !== long[0].at(at(place)))));
  if (long.length < 2) return names;
  // A few shared characters stay, so that a word or a number is not cut in two.
  const [start, end] = [shared((place) => place), shared((place) => -1 - place)].map((count) => Math.max(0, count - CONTEXT_CHARACTERS));
  return names.map((name) => {
    const own = [...name];
    const isCut = name.length > maxLength && start + end < own.length;
    return isCut ? `${start ? "…" : ""}${own.slice(start, own.length - end).join("")}${end ? "…" : ""}` : name;
  });
}
