// The picked runs and their colours. The table of runs publishes them, and the charts follow.
import * as view from "./view.js";

/**
 * @typedef {object} PickedRun
 * @property {string} run Its id.
 * @property {string} title What people call it.
 * @property {string[]} metrics
 * @property {string | number} revision Changes when the run's data do.
 * @property {string} [incomplete] Why it lacks values that its source has.
 */

/** Hues in degrees, ordered so that the first few differ most, also for colour-blind eyes. */
const HUES = [255, 50, 160, 330, 205, 95, 295, 15, 130, 230];
const SHADES = 5;

/** @type {PickedRun[]} */
let runs = [];
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, number>} The colour of every run that has been picked. */
const slots = new Map();

export const pickedRuns = () => runs;

/** @param {() => void} listener */
export const onPicked = (listener) => void listeners.push(listener);

/** @param {PickedRun[]} picked */
export function publishPicked(picked) {
  assignSlots(picked.map(({ run }) => run));
  runs = picked;
  for (const listener of listeners) listener();
}

/**
 * A CSS colour that reads on light and dark. Publish the run first.
 * @param {string} run
 */
export function colourOf(run) {
  const slot = slots.get(run) ?? 0;
  const shade = Math.floor(slot / HUES.length) % SHADES;
  const lightness = [0.63, 0.76, 0.53, 0.7, 0.58][shade];
  const chroma = [0.17, 0.13, 0.13, 0.07, 0.07][shade];
  return `oklch(${lightness} ${chroma} ${HUES[slot % HUES.length] + 8 * shade})`;
}

/**
 * A picked run keeps its colour, and one that is picked again gets it back if it is free.
 * @param {string[]} picked
 */
function assignSlots(picked) {
  const staying = new Set(runs.map(({ run }) => run));
  const taken = new Set();
  const inOrder = [...picked.filter((run) => staying.has(run)), ...picked.filter((run) => !staying.has(run))];
  const homeless = inOrder.filter((run) => !slots.has(run) || taken.size === taken.add(slots.get(run)).size);
  let free = 0;
  for (const run of homeless) {
    while (taken.has(free)) free++;
    slots.set(run, free++);
  }
  const named = view.getAll("run");
  // A run that the URL names may not have been read yet.
  if (named.some((run) => !slots.has(run))) return;
  const colours = named.map((run) => slots.get(run)).join(".");
  if (colours !== (view.get("colours") ?? "")) view.set({ colours });
}

function readSlots() {
  const colours = view.get("colours")?.split(".") ?? [];
  view.getAll("run").forEach((run, at) => /^\d+$/.test(colours[at]) && slots.set(run, Number(colours[at])));
}

readSlots();
