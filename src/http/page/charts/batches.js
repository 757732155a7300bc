// Splits a list of names so that each part fits into a URL.

/** Two such lists stay below the 8 KiB at which proxies refuse a request. */
const MAX_BYTES = 3800;
/** The API's limit on the runs of one request. */
const MAX_NAMES = 256;

/** @type {<T>(key: string, items: T[], nameOf: (item: T) => string) => T[][]} */
export function batches(key, items, nameOf) {
  /** @type {(typeof items)[]} */
  const all = [];
  let bytes = Infinity;
  for (const item of items) {
    const size = String(new URLSearchParams({ [key]: nameOf(item) })).length + 1;
    if (bytes + size > MAX_BYTES || all.at(-1)?.length === MAX_NAMES) {
      all.push([]);
      bytes = 0;
    }
    bytes += size;
    all.at(-1)?.push(item);
  }
  return all;
}
