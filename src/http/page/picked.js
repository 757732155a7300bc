// The picked runs, their groups and their colours. The table of runs publishes them, and the charts follow.
import { DISTINCT_COLOURS, colourIn } from "./colours.js";
import * as view from "./view.js";

/**
 * @typedef {object} PickedRun
 * @property {string} run Its id.
 * @property {string} key A short stand-in for the id.
 * @property {string} title Its display name.
 * @property {string[]} metrics
 * @property {string | number} revision Changes when the run's data do.
 * @property {"step" | "round"} unit
 * @property {boolean} has_ranks
 * @property {boolean} diverged
 * @property {string} [group] Its group's name, if runs are grouped.
 * @property {string} [incomplete] Why it lacks values that its source has.
 * @typedef {{key: string, title: string, isGroup: boolean, runs: PickedRun[]}} Entry
 *   One colour and one legend item: a group, or else a run.
 */

/** @type {PickedRun[]} */
let runs = [];
/** @type {Entry[]} */
let entries = [];
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, number>} The colour of every entry that has been picked. */
const slots = new Map();
/**
 * The `colours` value that this page last wrote to the URL. Any other value came from a link or from Back.
 */
let written = "";

export const pickedRuns = () => runs;
export const pickedEntries = () => entries;
export const pickedUnit = () => (runs.length > 0 && runs.every(({ unit }) => unit === "round") ? "round" : "step");

/** @param {() => void} listener */
export const onPicked = (listener) => void listeners.push(listener);

/** @param {string} key Of an entry that has been published. */
export const colourOf = (key) => colourIn(slots.get(key) ?? 0);

/** @param {PickedRun} run */
const entryKeyOf = ({ group, run }) => group ?? run;

/** @param {PickedRun[]} picked */
export function publishPicked(picked) {
  const staying = new Set(entries.map(({ key }) => key));
  /** @type {Map<string, Entry>} */
  const byKey = new Map();
  for (const run of picked) {
    const key = entryKeyOf(run);
    const entry = byKey.get(key) ?? { key, title: run.group ?? run.title, isGroup: run.group !== undefined, runs: [] };
    byKey.set(key, entry);
    entry.runs.push(run);
  }
  [runs, entries] = [picked, [...byKey.values()]];
  if (!hasOwnColours()) readSlots();
  assignSlots(staying);
  writeSlots();
  for (const listener of listeners) listener();
}

export const hasOwnColours = () => (view.get("colours") ?? "") === written;

function readSlots() {
  const [named, colours] = [view.getAll("run"), view.get("colours")?.split(".") ?? []];
  slots.clear();
  for (const run of runs) {
    const slot = colours[named.indexOf(run.run)];
    if (/^\d{1,4}$/.test(slot)) slots.set(entryKeyOf(run), Number(slot));
  }
}

/**
 * Assigns colour slots. An entry keeps its slot, and gets it back when picked again if it is free. While few
 * entries are picked, they are all moved to the distinct colours.
 * @param {Set<string>} staying
 */
function assignSlots(staying) {
  const keys = entries.map(({ key }) => key).sort((a, b) => Number(staying.has(b)) - Number(staying.has(a)));
  const limit = keys.length <= DISTINCT_COLOURS ? DISTINCT_COLOURS : Infinity;
  const taken = new Set();
  const unassigned = keys.filter((key) => (slots.get(key) ?? Infinity) >= limit || taken.size === taken.add(slots.get(key)).size);
  let free = 0;
  for (const key of unassigned) {
    while (taken.has(free)) free++;
    slots.set(key, free++);
  }
}

function writeSlots() {
  const keys = new Map(runs.map((run) => [run.run, entryKeyOf(run)]));
  const named = view.getAll("run").filter(Boolean);
  // Keep a link's colours until all the runs that it names have been loaded.
  if (!hasOwnColours() && named.some((run) => !keys.has(run))) return;
  written = named.map((run) => slots.get(keys.get(run) ?? "") ?? "").join(".");
  if (!hasOwnColours()) view.set({ colours: written });
}
