// The coordinators that share an etcd, as this one sees them.

import { badge, h, section, table } from "./dom.js";
import { isIdleAlone } from "./faults.js";
import { say } from "./words.js";

/** @import {Coordinator, Status} from "./api.js" */

/** @param {string} address */
const isLoopback = (address) => /^(127\.|\[::1\])/.test(address);

/**
 * Another machine's loopback address would lead to the reader's own machine.
 * @param {Coordinator} coordinator
 */
function page({ name, admin, this: isThis }) {
  if (isThis) return h("small", {}, say("thisPage"));
  if (isLoopback(admin) && !isLoopback(name)) return h("small", {}, say("onItsMachine", admin));
  return h("a", { href: `http://${admin}/`, rel: "noreferrer" }, admin);
}

/**
 * @param {Coordinator} coordinator
 * @param {Status} status
 */
function row(coordinator, status) {
  const { name, state, serves, holds_share } = coordinator;
  const level = /** @type {const} */ ({ alive: "ok", down: "fault", unknown: "idle" })[state];
  // What each does is known only through etcd.
  const isKnown = state === "alive" && status.etcd?.state === "ok";
  const serving = serves ? badge("ok", say("serves")) : badge(isIdleAlone(coordinator, status) ? "warning" : "idle", say("noAgents"));
  return h(`tr.${level}`, { "data-key": name },
    h("th", {}, name),
    h("td", {}, badge(level, say(state))),
    h("td", {}, isKnown ? serving : "–"),
    h("td", {}, holds_share ? badge("ok", say("holdsShare")) : "–"),
    h("td", {}, page(coordinator)));
}

/** @param {Status} status */
export function coordinators(status) {
  const { etcd, coordinators } = status;
  if (!etcd) return null;
  const headings = [say("coordinator"), say("state"), say("visitors"), say("share"), say("statusPage")];
  const reach = etcd.state === "ok" ? badge("ok", say("etcdOk")) : badge("fault", say("etcdLost"));
  return section("coordinators", say("coordinators"), [reach, say("coordinatorsNote")],
    coordinators.length ? table(headings, coordinators.map((it) => row(it, status))) : h("p.empty", {}, say("notYetListed")));
}
