// The charts of the picked runs.
import { onPicked, pickedRuns } from "../picked.js";

/** @param {HTMLElement} section */
export function start(section) {
  onPicked(() => (section.hidden = pickedRuns().length === 0));
}
