// Participants and workers.
import { get, poll } from "../api.js";
import { html, show, table } from "../dom.js";

/** @param {HTMLElement} section */
export function start(section) {
  poll(async () => {
    /** @type {{participant: string, state: string | null, is_straggler: boolean}[]} */
    const nodes = await get("nodes");
    const rows = nodes.slice(0, 500).map((one) => [one.participant, one.is_straggler ? "straggler" : one.state]);
    section.hidden = rows.length === 0;
    show(section, html("h2", {}, "Participants"), html("div", { class: "scroll" }, table(["Name", "State"], rows)));
  });
}
