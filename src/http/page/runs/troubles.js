// The notices of runs that are hung, failed or slow.
import { find } from "../dom.js";
import { formatCount } from "../format.js";
import { post } from "../notices.js";
import * as view from "../view.js";
import { pick, pickedIds } from "./pick.js";

/** @typedef {{verdict: string, count: number, runs: [id: string, label: string][]}} Trouble */

/** @type {(trouble: Trouble) => import("../notices.js").Notice} */
function noticeOf({ verdict, count, runs }) {
  const [[first]] = runs;
  function act() {
    pick([first, ...pickedIds()], first);
    if (count > 1) view.set({ q: `state=${verdict}`, row: null });
    find("#lists").scrollIntoView({ block: "nearest" });
  }
  const more = count > runs.length ? ` and ${formatCount(count - runs.length)} more` : "";
  return {
    key: `runs ${verdict}`,
    severity: verdict === "slow" ? "warning" : "critical",
    title: `${formatCount(count)} ${verdict} run${count > 1 ? "s" : ""}:`,
    text: `${runs.map(([, label]) => label).join(", ")}${more}.`,
    action: { text: "Show", act },
  };
}

/** @param {Trouble[]} troubles */
export const postTroubles = (troubles) => post("runs", troubles.map(noticeOf));
