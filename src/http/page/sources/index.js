// The sources, and what keeps the figures from being current.
import { connection, get, onConnection, poll } from "../api.js";
import { find, html, show, table } from "../dom.js";

/** @param {HTMLElement} section */
export function start(section) {
  poll(async () => {
    /** @type {{source: string, state: string, message: string | null}[]} */
    const sources = await get("sources");
    const rows = sources.map((one) => [one.source, one.state, one.message]);
    show(section, html("h2", {}, "Sources"), html("div", { class: "scroll" }, table(["Source", "State", "Detail"], rows)));
  });
  onConnection(() => {
    const { error } = connection();
    show(find("#problems"), error && html("div", { class: "problem bad" }, `These figures are old: ${error.message}.`));
  });
}
