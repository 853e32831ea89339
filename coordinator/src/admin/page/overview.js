// The whole cluster in a few figures, and two charts of the last five minutes.

import { badge, h } from "./dom.js";
import { isShareUnheld } from "./faults.js";
import { busy, capacity } from "./nodes.js";
import { count, duration, say } from "./words.js";

/** @import {Second, Status} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Word} from "./words.js" */

const [STEPS, STEP_SECONDS, HEIGHT] = [60, 5, 100];

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} of
 */
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/**
 * Steps begin at fixed times, so that the past keeps its shape as it moves left.
 * @param {Second[]} trend
 */
function steps(trend) {
  const last = Math.floor((trend.at(-1)?.time ?? 0) / STEP_SECONDS);
  return Array.from({ length: STEPS }, (_, index) =>
    trend.filter((second) => Math.floor(second.time / STEP_SECONDS) === last - (STEPS - 1 - index)));
}

/**
 * @param {Word} title
 * @param {(value: number) => string} format
 * @param {[word: Word, values: number[]][]} series Each is drawn over the one before.
 */
function chart(title, format, series) {
  const highest = Math.max(1, ...series.flatMap(([, values]) => values));
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / magnitude) * magnitude;
  const bars = series.map(([word, values]) => {
    const bar = (/** @type {number} */ value, /** @type {number} */ x) =>
      value ? `M${x} ${HEIGHT}v-${Math.max(3, (value / top) * HEIGHT).toFixed(1)}h.8V${HEIGHT}z` : "";
    return h(`path.${word}`, { d: values.map(bar).join("") });
  });
  const legend = series.map(([word, values]) => h(`span.key.${word}`, {}, `${say(word)} `, h("b", {}, format(values[STEPS - 1]))));
  return h("figure.card", {},
    h("figcaption", {}, h("span", {}, say(title)), legend),
    h("div.plot", {}, h("small", {}, format(top)),
      h("svg", { viewBox: `0 0 ${STEPS} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": say(title) }, bars)),
    h("div.axis", {}, h("small", {}, say("chartStart")), h("small", {}, say("chartEnd"))));
}

/**
 * @param {Word} label
 * @param {Child[]} value
 */
const figure = (label, ...value) => h("div", {}, h("dt", {}, say(label)), h("dd", {}, ...value));

/** @param {number} whole */
const outOf = (whole) => h("small", {}, ` / ${count(whole)}`);

/** @param {Status} status */
function shareState(status) {
  const { share, etcd } = status;
  if (!share) return badge("idle", say("shareUnused"));
  if (isShareUnheld(status)) return badge("fault", say("shareNobody"));
  if (share.state === "standby") return badge(etcd?.state === "ok" ? "ok" : "idle", say("standby"));
  return share.state === "ok" ? badge("ok", say("shareOk")) : badge("fault", say("shareGone"));
}

/** @param {Status} status */
export function overview(status) {
  const { nodes, projects, share, trend } = status;
  const serving = nodes.filter((node) => node.state === "alive");
  const each = steps(trend);
  const rate = (/** @type {"requests" | "failures"} */ key) => each.map((step) => sum(step, (it) => it[key]) / (step.length || 1));
  return h("section", { id: "overview" },
    h("dl.card", {},
      figure("nodesServing", count(serving.length), outOf(nodes.length)),
      figure("workersBusy", count(sum(serving, busy)), outOf(sum(serving, capacity))),
      figure("waiting", count(sum(projects, (project) => project.waiting))),
      figure("share", h("span", { title: share?.path }, shareState(status)))),
    chart("rate", count, [["all", rate("requests")], ["failed", rate("failures")]]),
    chart("latency", duration, [
      ["slowest", each.map((step) => Math.max(0, ...step.map((it) => it.slowest_ms)))],
      ["mean", each.map((step) => sum(step, (it) => it.total_ms) / (sum(step, (it) => it.requests) || 1))],
    ]));
}
