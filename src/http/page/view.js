// The whole view state is in the URL, so that a reload or a link restores it. It is in the fragment, which is
// never sent to the server, so no server's limit on URL length applies.

/** @typedef {string | string[] | null} Setting Null, "" and [] remove the key from the URL. */

// Safari refuses more than 100 changes of the URL in 10 s, which a slider would make.
const WRITE_MILLISECONDS = 150;

let settings = new URLSearchParams();
/** @type {{keys: string[], listener: () => void}[]} */
const subscribers = [];
let isThrottled = false;
let isPending = false;
/**
 * Whether the page picks the runs itself. It still writes them into the URL, so that a link shows the same
 * runs. This flag is in `history.state` instead, which a reload keeps and a link does not.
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
 * Like `set`, but adds a history entry that Back undoes. Changing `run` turns off the automatic pick.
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
  isPending = isThrottled;
  if (isThrottled) return;
  write();
  isThrottled = true;
  setTimeout(() => {
    isThrottled = false;
    if (isPending) writeSoon();
  }, WRITE_MILLISECONDS);
}

function read() {
  const next = new URLSearchParams(location.hash.slice(1));
  followsSuggestions = history.state?.followsSuggestions ?? !next.has("run");
  adopt(next);
}

read();
addEventListener("popstate", read);
