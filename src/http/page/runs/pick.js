// Tracks the picked runs and the focused run.
import { get } from "../api.js";
import { plural } from "../format.js";
import { post } from "../notices.js";
import { hasOwnColours, pickedRuns, publishPicked } from "../picked.js";
import * as view from "../view.js";

export const MAX_PICKED = 200;
/** Well below what the server and common proxies take in a URL. */
const BATCH_CHARACTERS = 6000;
const MAX_NAMED = 3;

/** @type {Map<string, string>} The titles of runs that were shown or picked, and that the server does not have. */
const gone = new Map();

export const pickedIds = () => view.getAll("run").filter(Boolean);

/** @returns {string | undefined} */
export const focusedId = () => view.get("focus") ?? pickedIds()[0];

/** Picks these runs, as long as the reader has picked none. @param {string[]} ids */
export function suggest(ids) {
  const shown = pickedIds();
  // Keep the order of runs that are already picked, or the focus would jump between them.
  const run = [...new Set([...ids.filter((id) => !shown.includes(id)), ...shown.filter((id) => ids.includes(id))])];
  if (view.followsSuggestions && JSON.stringify(run) !== JSON.stringify(shown)) view.set({ run });
}

/**
 * Picks these runs. An empty pick is stored as one empty id, to distinguish it from never having picked.
 * @type {(ids: string[], focus?: string | null) => void}
 */
export function pick(ids, focus = view.get("focus")) {
  const run = [...new Set(ids)].slice(0, MAX_PICKED);
  view.go({ run: run.length ? run : [""], focus: focus !== null && run.includes(focus) ? focus : null });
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

function postMissingNotice() {
  const titles = [...gone.values()];
  const names = titles.slice(0, MAX_NAMED).join(", ") + (titles.length > MAX_NAMED ? ", …" : "");
  function forget() {
    const staying = pickedIds().filter((id) => !gone.has(id));
    gone.clear();
    if (staying.length < pickedIds().length) pick(staying);
    postMissingNotice();
  }
  const title = `${plural(titles.length, "run")} cannot be shown:`;
  const text = `${names}. ${titles.length > 1 ? "They were" : "It was"} deleted or renamed, or not read yet.`;
  post("picks", titles.length > 0 ? [{ key: "gone", severity: "warning", title, text, action: { text: "Forget", act: forget } }] : []);
}

/** Fetches the picked runs, and publishes them to the charts if anything has changed. */
export async function refreshPicked() {
  const [ids, group] = [pickedIds(), view.getAll("group")];
  // Also ask for the runs last shown, since the suggestions drop a deleted run before it can be reported.
  const titles = new Map([...ids.map((id) => /** @type {const} */ ([id, id])), ...gone, ...pickedRuns().map(({ run, title }) => /** @type {const} */ ([run, title]))]);
  /** @type {(Omit<import("../picked.js").PickedRun, "title"> & {label: string})[][]} */
  const replies = await Promise.all(batches([...titles.keys()]).map((run) => get("picked", { run, group })));
  if (JSON.stringify([ids, group]) !== JSON.stringify([pickedIds(), view.getAll("group")])) return;
  const found = new Map(replies.flat().map(({ label, ...rest }) => [rest.run, { title: label, ...rest }]));
  for (const [id, title] of titles) found.has(id) ? gone.delete(id) : gone.set(id, title);
  postMissingNotice();
  const runs = ids.flatMap((id) => found.get(id) ?? []);
  if (JSON.stringify(runs) !== JSON.stringify(pickedRuns()) || !hasOwnColours()) publishPicked(runs);
}
