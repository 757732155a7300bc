// Shows hardware faults. Their texts come from the exporter.
import { html } from "../dom.js";
import { ago, details, marked, withCode } from "../notices.js";

/**
 * @typedef {{fault: string, severity: import("../notices.js").Severity, meaning: string, remedy: string,
 *   detail: string, gpu: number | null, uuid: string | null, part: string | null, time: number | null}} Fault
 */

/** @param {Fault} fault */
const detailOf = ({ detail, time }) => `${detail}${time === null ? "" : `, ${ago(time)}`}.`;

/** @param {Fault} fault */
export const faultBlock = (fault) =>
  html(
    "div",
    { class: "fault", "data-key": `${fault.fault} ${fault.part}` },
    marked(fault.severity, `${fault.meaning}:`),
    " ",
    ...withCode(detailOf(fault)),
    html("div", { class: "remedy" }, ...withCode(fault.remedy)),
  );

/** @param {Fault[]} alike Faults of one kind. Equal details are shown once, with their GPUs. */
function eachDetail(alike) {
  const texts = [...new Set(alike.map(detailOf))];
  /** @param {string} text */
  function withGpus(text) {
    const gpus = alike.filter((fault) => detailOf(fault) === text).flatMap((fault) => fault.gpu ?? []);
    return texts.length > 1 && gpus.length > 0 ? `GPU ${gpus.join(", ")}: ${text}` : text;
  }
  return texts.map(withGpus).join(" ");
}

/**
 * One notice for each kind of fault, however many GPUs have it.
 * @param {Fault[]} faults
 * @returns {import("../notices.js").Notice[]}
 */
export function faultNotices(faults) {
  const serious = faults.filter((fault) => fault.severity !== "info");
  const firsts = serious.filter((fault) => serious.find((other) => other.fault === fault.fault) === fault);
  return firsts.map((first) => {
    const alike = serious.filter((fault) => fault.fault === first.fault);
    const gpus = [...new Set(alike.flatMap((fault) => fault.gpu ?? []))];
    const place = gpus.length ? `GPU ${gpus.join(", ")} · ` : "";
    return {
      key: first.fault,
      severity: first.severity,
      title: `${place}${first.meaning}:`,
      text: eachDetail(alike),
      remedy: first.remedy,
      action: details("#hardware"),
    };
  });
}
