// Decides what is wrong. Each rule looks at the status and names its faults, with what to do about them.

import { longDuration, say } from "./words.js";

/** @import {ClusterNode, Coordinator, Project, Service, Status, Summary} from "./api.js" */
/** @import {Level} from "./dom.js" */
/** @import {Word} from "./words.js" */

/** @typedef {{node: ClusterNode, service: Service}} Placed */
/** @typedef {{key: string, level: "fault" | "warning", title: string, detail?: string, advice: Word}} Fault */

const RECENT_END_SECONDS = 600;
const RECENT_FAILURE_SECONDS = 60;
const RATE_SECONDS = 60;

/**
 * Each project's copies, by priority.
 * @param {Status} status
 */
export function placements(status) {
  /** @type {Map<string, Placed[]>} */
  const placed = new Map(status.projects.map(({ name }) => [name, []]));
  for (const node of status.nodes) for (const service of node.projects) placed.get(service.name)?.push({ node, service });
  return placed;
}

/**
 * The version that more nodes have than any other, if there is one.
 * @param {Placed[]} placed
 */
export function usualVersion(placed) {
  const [first, second] = grouped(placed.filter((it) => it.service.differs), (service) => service.version);
  return first && first[1].length > (second?.[1].length ?? 0) ? first[0] : null;
}

/**
 * The worst that can be said of a project on a node.
 * @param {Placed} placed
 * @param {string | null} usual
 * @returns {[Level, Word]}
 */
export function condition({ node, service }, usual) {
  if (node.state === "down") return ["idle", "down"];
  if (service.state === "abnormal_end") return ["fault", "abnormalEnd"];
  if (service.load_error) return ["fault", "loadError"];
  if (service.diverging && service.saves_to && !node.drained) return ["fault", "diverging"];
  if (service.last_good) return ["warning", "lastGood"];
  if (service.problems.length) return ["warning", "problems"];
  if (service.differs && service.version !== usual) return ["warning", "differs"];
  if (service.moved) return ["idle", "moved"];
  return node.state === "draining" ? ["idle", node.clash ? "clash" : "drained"] : ["ok", "alive"];
}

/**
 * Letters by some text of theirs, the largest group first.
 * @param {Placed[]} placed
 * @param {(service: Service) => string | null} textOf
 */
function grouped(placed, textOf) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const { node, service } of placed) {
    const text = textOf(service);
    if (text) groups.set(text, [...(groups.get(text) ?? []), node.letter]);
  }
  return [...groups].sort((a, b) => b[1].length - a[1].length);
}

/** @param {Summary} request */
const describe = ({ number, project, command, node }) =>
  [number, project, command, node && `${say("node")} ${node}`].filter(Boolean).join(" · ");

/**
 * With only old run servers, no coordinator has agents and nothing is wrong.
 * @param {Coordinator} coordinator
 * @param {Status} status
 */
export const isIdleAlone = ({ state, serves }, { coordinators }) => state === "alive" && !serves && coordinators.some((it) => it.serves);

/** @param {Status} status */
export const isShareUnheld = ({ share, etcd, coordinators }) =>
  share?.state === "standby" && etcd?.state === "ok" && !coordinators.some((it) => it.holds_share);

/**
 * @param {number} left
 * @param {Status} status
 */
function reserve(left, { time, trend }) {
  const recent = trend.filter((second) => time - second.time < RATE_SECONDS);
  const requests = recent.reduce((sum, second) => sum + second.requests, 0);
  if (!left) return say("noNumbers");
  return requests ? say("numbersLast", left, longDuration((left / requests) * recent.length)) : say("numbersLeft", left);
}

/**
 * @param {Status} status
 * @returns {Generator<Fault>}
 */
function* ofCoordinators(status) {
  const { etcd, coordinators } = status;
  if (etcd?.state === "lost") {
    const title = `${say("etcdLost")}${say("stop")}${reserve(etcd.numbers_left, status)}`;
    yield { key: "etcd", level: "fault", title, detail: etcd.error ?? undefined, advice: "etcdLostAdvice" };
    return;
  }
  const down = coordinators.filter((it) => it.state === "down").map((it) => it.name);
  if (down.length) yield { key: "coordinators", level: "fault", title: say("coordinatorDown", down), advice: "coordinatorDownAdvice" };
  if (isShareUnheld(status)) yield { key: "unheld", level: "fault", title: say("shareUnheld"), advice: "shareUnheldAdvice" };
  const idle = coordinators.filter((it) => isIdleAlone(it, status)).map((it) => it.name);
  if (idle.length) yield { key: "idle", level: "warning", title: say("agentless", idle), advice: "agentlessAdvice" };
}

/**
 * @param {Status} status
 * @returns {Generator<Fault>}
 */
function* ofCluster({ nodes, share, coordinators }) {
  if (share?.state === "lost") {
    yield { key: "share", level: "fault", title: say("shareLost"), detail: `${share.path}: ${share.error}`, advice: "shareLostAdvice" };
  }
  // All the nodes may be old run servers, which only the folder's holder lists.
  const mayBeOld = share?.state === "standby" && !coordinators.some((it) => it.serves);
  if (!nodes.length && !mayBeOld) yield { key: "empty", level: "fault", title: say("noNodes"), advice: "noNodesAdvice" };
  const down = nodes.filter((node) => node.state === "down" && !node.drained).map((node) => node.letter);
  if (down.length) yield { key: "down", level: "fault", title: say("nodeDown", down), advice: "nodeDownAdvice" };
  const up = nodes.filter((node) => node.state !== "down");
  for (const { letter, clash } of up) {
    if (clash) yield { key: `clash ${letter}`, level: "fault", title: say("clashing", letter), detail: clash, advice: "clashingAdvice" };
  }
  const odd = up.filter((node) => node.differing_settings.length);
  if (odd.length) {
    const detail = [...new Set(odd.flatMap((node) => node.differing_settings))].join(", ");
    const title = say("settingsDiffer", odd.map((node) => node.letter));
    yield { key: "settings", level: "warning", title, detail, advice: "settingsDifferAdvice" };
  }
}

/**
 * @param {Status} status
 * @param {Project} project
 * @param {Placed[]} placed
 * @returns {Generator<Fault>}
 */
function* ofProject(status, { name, waiting, diverging }, placed) {
  const up = placed.filter((it) => it.node.state !== "down");
  for (const { node: { letter } } of up.filter((it) => it.service.state === "abnormal_end")) {
    const cause = status.abnormal_ends.find((end) => end.project === name && end.node === letter && end.cause === "timeout");
    const detail = cause && describe(cause);
    yield { key: `ended ${name} ${letter}`, level: "fault", title: say("ended", name, letter), detail, advice: "endedAdvice" };
  }
  for (const [detail, letters] of grouped(up, (service) => service.load_error)) {
    yield { key: `load ${name} ${letters}`, level: "fault", title: say("unloaded", name, letters), detail, advice: "fixAdvice" };
  }
  if (diverging) {
    const saving = placed.filter(({ node, service }) => node.kind === "agent" && !node.drained && (service.saves_to ?? !service.load_error));
    const places = grouped(saving, (service) => service.saves_to ?? say("noFile"));
    const detail = places.map(([place, letters]) => `${letters.join(", ")} → ${place}`).join("\n");
    yield { key: `diverging ${name}`, level: "fault", title: say("diverged", name), detail, advice: "divergedAdvice" };
  }
  for (const word of /** @type {const} */ (["outdated", "troubled"])) {
    const loaded = up.filter(({ service }) => !service.load_error && service.last_good === (word === "outdated"));
    for (const [detail, letters] of grouped(loaded, (service) => service.problems.join("\n"))) {
      yield { key: `${word} ${name} ${letters}`, level: "warning", title: say(word, name, letters), detail, advice: "fixAdvice" };
    }
  }
  const versions = grouped(up.filter((it) => it.service.differs), (service) => service.version).reverse();
  if (versions.length) {
    const who = (/** @type {string[]} */ letters, /** @type {number} */ index) =>
      index === versions.length - 1 && letters.length > 4 ? say("others", letters.length) : letters.join(", ");
    const detail = versions.map(([version, letters], index) => `${who(letters, index)} → ${version.slice(0, 8)}`).join(" · ");
    yield { key: `differs ${name}`, level: "warning", title: say("disputed", name), detail, advice: "disputedAdvice" };
  }
  if (waiting && waiting * 2 >= status.queue_limit) {
    const title = say("queueing", name, waiting, status.queue_limit);
    yield { key: `queue ${name}`, level: waiting < status.queue_limit ? "warning" : "fault", title, advice: "queueingAdvice" };
  }
}

/**
 * One line for them all, since the loss of one machine can take dozens of projects with it.
 * @param {Status} status
 * @param {Map<string, Placed[]>} placed
 * @returns {Generator<Fault>}
 */
function* ofUnserved(status, placed) {
  const names = status.projects.filter((project) => !project.nodes).map((project) => project.name);
  if (!names.length) return;
  const isMeant = names.every((name) => placed.get(name)?.every((it) => it.node.drained));
  const title = say("unserved", names.length > 5 ? [...names.slice(0, 4), say("more", names.length - 4)] : names);
  yield { key: "unserved", level: isMeant ? "warning" : "fault", title, advice: "unservedAdvice" };
}

/**
 * An agent leaves Abnormal End within moments, so what has just happened counts too.
 * @param {Status} status
 * @returns {Generator<Fault>}
 */
function* ofRequests({ time, abnormal_ends, trend }) {
  const ends = abnormal_ends.filter((end) => time - end.time < RECENT_END_SECONDS && !(end.replayed && end.replayed.status < 400));
  if (ends.length) {
    yield { key: "ends", level: "warning", title: say("recentEnds", ends.length), detail: describe(ends[0]), advice: "recentEndsAdvice" };
  }
  const failures = trend.reduce((sum, second) => sum + (time - second.time < RECENT_FAILURE_SECONDS ? second.failures : 0), 0);
  if (failures) yield { key: "failures", level: "warning", title: say("failing", failures), advice: "failingAdvice" };
}

/**
 * Faults, then warnings.
 * @param {Status} status
 */
export function findFaults(status) {
  const placed = placements(status);
  const ofProjects = status.projects.flatMap((project) => [...ofProject(status, project, placed.get(project.name) ?? [])]);
  const found = [...ofCoordinators(status), ...ofCluster(status), ...ofUnserved(status, placed), ...ofProjects, ...ofRequests(status)];
  return found.sort((a, b) => Number(a.level === "warning") - Number(b.level === "warning"));
}
