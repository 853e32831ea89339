// The headline, and the faults under it.

import { SIGNS, button, h } from "./dom.js";
import { findFaults } from "./faults.js";
import { clock, say } from "./words.js";

/** @import {Child, Level} from "./dom.js" */
/** @import {Fault} from "./faults.js" */
/** @import {View} from "./main.js" */

/** The rest are folded, so that the nodes stay on the first screen. */
const SHOWN = 4;

/** @param {Fault} fault */
const line = ({ key, level, title, detail, advice }) =>
  h(`li.${level}`, { "data-key": key },
    h("i", { role: "img", "aria-label": say(level === "fault" ? "legendFault" : "legendWarning") }, SIGNS[level]),
    h("div", {}, h("strong", {}, title), detail && h("samp", {}, detail)),
    h("p", {}, say(advice)));

/**
 * @param {View} view
 * @returns {[Level, string, ...Child[]]}
 */
function judge({ link, status }) {
  if (link === "refused") return ["idle", say("locked"), h("p.advice", {}, button("unlock", "", say("unlock")))];
  if (link === "lost") {
    return ["fault", say("lost"), h("p.advice", {}, say("lostAdvice"), " ", status && h("strong", {}, say("stale", clock(status.time))))];
  }
  if (!status) return ["idle", say("connecting")];
  const found = findFaults(status);
  if (!found.length) return ["ok", say("well")];
  const faults = found.filter((it) => it.level === "fault").length;
  const counts = [faults && say("faults", faults), found.length > faults && say("warnings", found.length - faults)];
  const rest = found.slice(SHOWN);
  return [
    found[0].level,
    counts.filter(Boolean).join(say("comma")),
    h("ul", {}, found.slice(0, SHOWN).map(line)),
    h("details", { hidden: !rest.length }, h("summary", {}, say("more", rest.length)), h("ul", {}, rest.map(line))),
  ];
}

/** @param {View} view */
export function verdict(view) {
  const [level, headline, ...content] = judge(view);
  const heading = h("h1", { "aria-live": "polite" }, h("i", { "aria-hidden": "true" }, SIGNS[level]), headline);
  return { title: `${SIGNS[level]} ${headline}`, element: h(`section.${level}`, { id: "verdict" }, heading, ...content) };
}
