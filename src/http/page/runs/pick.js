// Which runs are picked, and which one is in focus.
import { get } from "../api.js";
import { pickedRuns, publishPicked } from "../picked.js";
import * as view from "../view.js";

export const MOST_PICKED = 200;
/** Well below what the server and common proxies take in a URL. */
const BATCH_CHARACTERS = 6000;

/** @type {string[]} Stands in for a pick until the reader makes one. */
let suggested = [];
/** @type {(() => void)[]} */
const listeners = [];

export const pickedIds = () => (view.get("run") === null ? suggested : view.getAll("run").filter(Boolean));

/** @returns {string | undefined} */
export const focusedId = () => view.get("focus") ?? pickedIds()[0];

/** @param {() => void} listener */
export const onSuggested = (listener) => void listeners.push(listener);

/** @param {string[]} ids */
export function suggest(ids) {
  // Runs that only change places keep theirs, or the focus would hop between them.
  const next = [...new Set([...ids.filter((id) => !suggested.includes(id)), ...suggested.filter((id) => ids.includes(id))])];
  if (JSON.stringify(next) === JSON.stringify(suggested)) return;
  suggested = next;
  for (const listener of listeners) listener();
}

/**
 * An empty name tells a pick of nothing from no pick.
 * @type {(ids: string[], focus?: string | null) => void}
 */
export function pick(ids, focus = view.get("focus")) {
  const run = [...new Set(ids)].slice(0, MOST_PICKED);
  view.set({ run: run.length ? run : [""], focus: focus !== null && run.includes(focus) ? focus : null });
}

/** @param {string[]} ids */
export function batches(ids) {
  /** @type {string[][]} */
  const all = [];
  let room = 0;
  for (const id of ids) {
    const length = String(new URLSearchParams({ run: id })).length + 1;
    if (length > room) {
      all.push([]);
      room = BATCH_CHARACTERS;
    }
    all[all.length - 1].push(id);
    room -= length;
  }
  return all;
}

/** Tells the charts of the picked runs, if anything about them has changed. */
export async function refreshPicked() {
  /** @type {{run: string, label: string, metrics: string[], revision: string, incomplete?: string}[][]} */
  const replies = await Promise.all(batches(pickedIds()).map((run) => get("picked", { run })));
  const runs = replies.flat().map(({ label, ...rest }) => ({ title: label, ...rest }));
  if (JSON.stringify(runs) !== JSON.stringify(pickedRuns())) publishPicked(runs);
}
