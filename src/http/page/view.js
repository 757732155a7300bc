// The whole view lives in the URL, so that a reload or a link brings it back. It follows the `#`,
// which the browser keeps to itself, so its length never meets a server's limit.

/** @typedef {string | string[] | null} Setting Null, "" and [] leave the URL. */

// Safari refuses more than 100 changes of the URL in 10 s, which a slider would make.
const WRITE_MILLISECONDS = 150;

let settings = new URLSearchParams();
/** @type {{keys: string[], listener: () => void}[]} */
const subscribers = [];
let isResting = false;
let isUnwritten = false;
/**
 * Whether the page chooses the runs. It writes them into the URL, so that a link keeps showing them.
 * This flag is in the tab's history instead, which a reload keeps and a link does not.
 */
export let followsSuggestions = true;

/** @param {string} key */
export const get = (key) => settings.get(key);

/** @param {string} key */
export const getAll = (key) => settings.getAll(key);

/** @param {Record<string, Setting>} changes */
export function set(changes) {
  const next = new URLSearchParams(settings);
  for (const [key, setting] of Object.entries(changes)) {
    next.delete(key);
    for (const value of Array.isArray(setting) ? setting : setting ? [setting] : []) next.append(key, value);
  }
  adopt(next);
  writeSoon();
}

/**
 * The same, as a step that the browser's Back undoes. One that names runs ends the page's own choice.
 * @param {Record<string, Setting>} changes
 */
export function go(changes) {
  write();
  history.pushState(history.state, "");
  followsSuggestions &&= !("run" in changes);
  set(changes);
  write();
}

/**
 * Calls the listener whenever one of these keys has changed.
 * @type {(keys: string[], listener: () => void) => void}
 */
export const subscribe = (keys, listener) => void subscribers.push({ keys, listener });

/** @param {URLSearchParams} next */
function adopt(next) {
  const old = settings;
  settings = next;
  /** @param {string} key */
  const differs = (key) => JSON.stringify(old.getAll(key)) !== JSON.stringify(next.getAll(key));
  for (const { keys, listener } of subscribers) if (keys.some(differs)) listener();
}

const write = () =>
  history.replaceState({ followsSuggestions }, "", settings.size ? `#${settings}` : location.pathname + location.search);

function writeSoon() {
  isUnwritten = isResting;
  if (isResting) return;
  write();
  isResting = true;
  setTimeout(() => {
    isResting = false;
    if (isUnwritten) writeSoon();
  }, WRITE_MILLISECONDS);
}

function read() {
  const next = new URLSearchParams(location.hash.slice(1));
  followsSuggestions = history.state?.followsSuggestions ?? !next.has("run");
  adopt(next);
}

read();
addEventListener("popstate", read);
