// The table of runs.
import { get, poll } from "../api.js";
import { html, show, table } from "../dom.js";
import { publishPicked } from "../picked.js";
import * as view from "../view.js";

/** @param {HTMLElement} section */
export function start(section) {
  const refresh = poll(async () => {
    /** @type {{run: string, state: string | null, round: number | null, values: object}[]} */
    const runs = await get("runs");
    const named = view.getAll("run");
    const picked = runs.filter(({ run }, at) => (named.length ? named.includes(run) : at === 0));
    publishPicked(picked.map(({ run, round, values }) => ({ run, title: run, metrics: Object.keys(values), revision: round ?? 0 })));
    const rows = runs.slice(0, 500).map((one) => [
      html("label", {}, html("input", { type: "checkbox", value: one.run, checked: picked.includes(one) }), one.run),
      one.state,
      one.round?.toString(),
    ]);
    show(section, html("h2", {}, "Runs"), html("div", { class: "scroll" }, table(["Run", "State", "Round"], rows)));
  });
  view.subscribe(["run"], refresh);
  section.addEventListener("change", () =>
    view.set({ run: [...section.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value) }),
  );
}
