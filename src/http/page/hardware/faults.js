// Hardware faults, worded by the exporter's table.
import { html } from "../dom.js";
import { ago, marked, withCode } from "../notices.js";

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
      text: detailOf(first) + (alike.length > 1 ? ` And ${alike.length - 1} more.` : ""),
      remedy: first.remedy,
      link: "#hardware",
    };
  });
}
