// A card for each node.

import { badge, button, h, section } from "./dom.js";
import { condition } from "./faults.js";
import { say } from "./words.js";

/** @import {ClusterNode, Status} from "./api.js" */
/** @import {Level} from "./dom.js" */
/** @import {View} from "./main.js" */
/** @import {Word} from "./words.js" */

/**
 * An old run server's workers are counted for each project.
 * @param {ClusterNode} node
 */
export const capacity = (node) => node.workers * (node.kind === "legacy" ? node.projects.length : 1);

/**
 * Its workers are shared by all the coordinators.
 * @param {ClusterNode} node
 */
export const busy = (node) => node.running + node.running_elsewhere;

/**
 * @param {ClusterNode} node
 * @returns {[Level, Word]}
 */
export function nodeCondition(node) {
  if (node.state === "down") return node.drained ? ["idle", "downDrained"] : ["fault", "down"];
  if (node.clash) return ["fault", "clash"];
  // That versions differ is not one node's doing, so each is taken for the usual one here.
  const conditions = node.projects.map((service) => condition({ node, service }, service.version));
  const faults = conditions.filter(([level]) => level === "fault");
  if (faults.length) return faults.find(([, word]) => word === "abnormalEnd") ?? faults[0];
  if (node.state === "draining") return ["idle", busy(node) ? "draining" : "drained"];
  if (node.differing_settings.length) return ["warning", "settings"];
  return conditions.find(([level]) => level === "warning") ?? ["ok", "alive"];
}

/**
 * @param {ClusterNode} node
 * @param {View} view
 */
function card(node, view) {
  const [letter, running] = [node.letter, busy(node)];
  const [level, word] = nodeCondition(node);
  const order = node.drained ? "resume" : "drain";
  return h(`li.card.${level}`, { id: `node-${letter}` },
    h("div", {},
      button("node", letter, letter, { class: "letter", "aria-pressed": String(view.node === letter), title: say("only", letter) }),
      h("span", { title: node.differing_settings.join(", ") || null }, badge(level, say(word)))),
    h("div", {},
      h("progress", { value: running, max: capacity(node) || 1, "aria-label": say("workersBusy") }),
      h("small", { title: say("workersBusy") }, `${running}/${capacity(node)}`)),
    h("div", {},
      h("small", {}, say(node.kind)),
      button(order, letter, say(order), { "aria-label": `${say(order)} ${letter}`, "aria-disabled": String(view.pending.has(letter)) })));
}

/**
 * @param {Status} status
 * @param {View} view
 */
export const nodes = (status, view) =>
  section("nodes", say("nodes"), [say("nodesNote"), status.share?.state === "standby" && h("span", {}, say("oldElsewhere"))],
    h("ul", {}, status.nodes.map((node) => card(node, view))));
