// Helpers for the long lists: paging, search, states, and rows that keep their order while in use.
import { html } from "../dom.js";
import { formatCount } from "../format.js";
import * as view from "../view.js";

/**
 * @template Row
 * @typedef {{total: number, matching: number, offset: number, rows: Row[]}} Page
 */

export const PAGE_ROWS = 50;
const TOUCH_MILLISECONDS = 5000;
const GOOD = ["running", "online", "connected"];
const BAD = ["diverged", "failed", "offline", "held", "hung", "killed"];

/** @param {string | null} state */
export const toneOf = (state) => (GOOD.includes(state ?? "") ? "good" : BAD.includes(state ?? "") ? "bad" : state === "slow" ? "warn" : "muted");

/** @param {number} row Only the first row is a tab stop. The arrow keys reach the others. */
export const tabIndexOf = (row) => (row === 0 ? 0 : -1);

/** @param {string} key The view setting that holds the offset of the first row. */
export const pageQuery = (key) => ({ offset: view.get(key)?.match(/^\d{1,9}$/)?.[0], limit: PAGE_ROWS });

/** @type {(page: Page<unknown>, key: string) => Element | false} */
export function pager({ matching, offset }, key) {
  const end = Math.min(offset + PAGE_ROWS, matching);
  /** @type {(text: string, label: string, to: number) => Element} */
  const step = (text, label, to) =>
    html("button", { "aria-label": label, "data-set": key, value: to || "" }, text);
  return (
    matching > PAGE_ROWS &&
    html(
      "span",
      { class: "pager muted" },
      `${formatCount(offset + 1)}–${formatCount(end)} of ${formatCount(matching)}`,
      step("‹", "Previous page", Math.max(0, offset - PAGE_ROWS)),
      step("›", "Next page", end < matching ? end : offset),
    )
  );
}

/** @type {(key: string, label: string, placeholder: string) => Element} */
export const searchBox = (key, label, placeholder) =>
  html("input", { type: "search", name: key, value: view.get(key) ?? "", "aria-label": label, placeholder, maxlength: 500 });

/**
 * Lets named fields, and buttons with `data-set`, change the view. A change resets to the first page.
 * @type {(section: HTMLElement, pageKeys: string[]) => void}
 */
export function bindControls(section, pageKeys) {
  /** @type {(key: string, value: string) => void} */
  function change(key, value) {
    const reset = pageKeys.includes(key) ? [] : pageKeys.map((own) => [own, null]);
    view.set({ ...Object.fromEntries(reset), [key]: value });
    for (const box of section.querySelectorAll(".scroll")) box.scrollTop = 0;
  }
  section.addEventListener("input", ({ target }) => {
    const { name, value } = /** @type {HTMLInputElement} */ (target);
    if (name) change(name, value);
  });
  section.addEventListener("click", ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    if (button?.dataset.set) change(button.dataset.set, button.value);
  });
}

/**
 * Tells whether a pointer, a finger or the keyboard is on the section's rows.
 * @type {(section: HTMLElement) => () => boolean}
 */
export function watchUse(section) {
  let touchedAt = -Infinity;
  section.addEventListener("touchstart", () => (touchedAt = performance.now()), { passive: true });
  // On a touch screen, the last tapped element keeps `:hover`, so hover is ignored there.
  const inUse = matchMedia("(hover: none)").matches ? "tbody :focus-visible" : "tbody:hover, tbody :focus-visible";
  return () => performance.now() - touchedAt < TOUCH_MILLISECONDS || section.querySelector(inUse) !== null;
}

/**
 * The visible rows in their current order, with fresh values. New rows are added at the end.
 * @type {<Row>(shown: Row[], fresh: Row[], keyOf: (row: Row) => string) => Row[]}
 */
export function inPlace(shown, fresh, keyOf) {
  const rows = new Map([...shown, ...fresh].map((row) => [keyOf(row), row]));
  return [...rows.values()].slice(0, PAGE_ROWS);
}
