// The API client, with polling and the state of the connection.

/** @typedef {Record<string, string | number | string[] | null | undefined>} Query */

const POLL_MILLISECONDS = 2000;
const TIMEOUT_MILLISECONDS = 15000;

export class ApiError extends Error {
  /**
   * @param {"login" | "silent" | "server" | "request"} kind A refused login, no answer, a fault of
   *   the server or of a proxy, or a request that cannot be met, such as for a run that has gone.
   * @param {string} message
   * @param {number | null} status
   */
  constructor(kind, message, status = null) {
    super(message);
    this.kind = kind;
    this.status = status;
  }
}

/** @type {Map<unknown, ApiError>} Keyed by poll, so that a success cannot hide a failure. */
const failures = new Map();
/** @type {number | null} */
let lastGoodAt = null;
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, {url: string, tag: string, value: unknown}>} Each route's latest reply. */
const replies = new Map();

/** The error that keeps the figures from being current, if any, and their age in seconds. */
export const connection = () => ({
  error: /** @type {ApiError | null} */ ([...failures.values()][0] ?? null),
  ageSeconds: lastGoodAt === null ? null : (Date.now() - lastGoodAt) / 1000,
});

/** @param {() => void} listener Called after every round of polling. */
export const onConnection = (listener) => void listeners.push(listener);

/** @type {(route: string, query?: Query) => string} */
export function apiUrl(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, all]) => [all ?? []].flat().map((one) => [key, String(one)]));
  return `api/v1/${route}?${new URLSearchParams(pairs)}`;
}

/** @param {Response} reply */
async function errorFrom(reply) {
  const { status } = reply;
  const body = await reply.json().catch(() => null);
  const kind = status === 401 || status === 403 ? "login" : status >= 500 || status === 429 ? "server" : "request";
  return new ApiError(kind, body?.error ?? `status ${status}`, status);
}

/**
 * Returns the same object as last time if the reply has not changed. Throws an ApiError.
 * @type {(route: string, query?: Query) => Promise<any>}
 */
export async function get(route, query) {
  const url = apiUrl(route, query);
  const last = replies.get(route);
  const known = last?.url === url ? last : null;
  try {
    // A login in the page's own address would make a relative request fail.
    const reply = await fetch(new URL(url, location.origin + location.pathname), {
      cache: "no-store",
      headers: { "X-Requested-With": "swarmscope", ...(known && { "If-None-Match": known.tag }) },
      signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
    });
    if ((reply.ok || reply.status === 304) && failures.size === 0) lastGoodAt = Date.now();
    if (known && reply.status === 304) return known.value;
    if (!reply.ok) throw await errorFrom(reply);
    const [value, tag] = [await reply.json(), reply.headers.get("ETag")];
    if (tag) replies.set(route, { url, tag, value });
    return value;
  } catch (error) {
    if (error instanceof SyntaxError) throw new ApiError("server", "the reply is not JSON");
    throw error instanceof ApiError ? error : new ApiError("silent", "no answer");
  }
}

/**
 * Runs `work` now, and every 2 s while the page is visible, never twice at once. An ApiError that it throws
 * shows in `connection`.
 * @param {() => Promise<void>} work
 * @returns {() => void} Runs `work` again as soon as possible.
 */
export function poll(work) {
  let timer = 0;
  let isBusy = false;
  let isDue = false;
  async function tick() {
    isDue = isBusy;
    if (isBusy || document.hidden) return;
    clearTimeout(timer);
    isBusy = true;
    try {
      await work();
      failures.delete(work);
    } catch (error) {
      if (error instanceof ApiError) failures.set(work, error);
      else reportError(error);
    }
    isBusy = false;
    timer = setTimeout(tick, isDue ? 0 : POLL_MILLISECONDS);
    for (const listener of listeners) listener();
  }
  document.addEventListener("visibilitychange", tick);
  queueMicrotask(tick);
  return tick;
}
