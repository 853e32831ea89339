// The matrix of projects and nodes. A project opens to show each of its copies.

import { SIGNS, badge, button, h, section, table } from "./dom.js";
import { condition, placements, usualVersion } from "./faults.js";
import { nodeCondition } from "./nodes.js";
import { sum } from "./overview.js";
import { count, say } from "./words.js";

/** @import {ClusterNode, Project, Status} from "./api.js" */
/** @import {Level} from "./dom.js" */
/** @import {Placed} from "./faults.js" */
/** @import {View} from "./main.js" */
/** @import {Word} from "./words.js" */

/** @typedef {Placed & {level: Level, word: Word}} Copy */
/** @typedef {Project & {copies: Copy[], worst: {level: Level, word: Word} | undefined}} Row */

/** @param {number} value */
const number = (value) => h(value ? "td.number" : "td.number.zero", {}, count(value));

/** @param {Word[]} words */
const numberHeadings = (...words) => words.map((word) => h("th.number", {}, say(word)));

/**
 * @param {Project} project
 * @param {Placed[]} placed
 * @returns {Row}
 */
function assess(project, placed) {
  const usual = usualVersion(placed);
  const copies = placed.map((it) => {
    const [level, word] = condition(it, usual);
    return { ...it, level, word };
  });
  /** @type {Row["worst"]} */
  const whole = project.diverging ? { level: "fault", word: "diverging" } : project.nodes ? undefined : { level: "fault", word: "noNode" };
  const worst = copies.find((it) => it.level === "fault") ?? whole ?? copies.find((it) => it.level === "warning");
  return { ...project, copies, worst };
}

/** @param {Copy | undefined} copy */
function cell(copy) {
  if (!copy) return h("td.cell");
  const { node, service, level, word } = copy;
  const title = `${service.name} · ${node.letter}: ${say(word)} · ${say("served")} ${count(service.served)}`;
  const isBusy = level === "ok" && service.running > 0;
  return h(`td.cell.${isBusy ? "busy" : level}`, { title }, isBusy ? String(service.running) : SIGNS[level]);
}

/** @param {Copy[]} copies */
const services = (copies) =>
  table(
    [say("node"), say("state"), numberHeadings("served", "waited", "running"), say("version"), say("details")],
    copies.map(({ node, service, level, word }) =>
      h("tr", { "data-key": node.letter },
        h("th", {}, node.letter),
        h("td", {}, badge(level, say(word))),
        [service.served, service.waited, service.running].map(number),
        h("td", {}, h("code", {}, service.version?.slice(0, 8))),
        h("td", {}, h("samp", {}, [service.load_error, ...service.problems, service.saves_to].filter(Boolean).join("\n"))))));

/**
 * @param {Row} row
 * @param {ClusterNode[]} nodes
 * @param {View} view
 */
function rows({ name, running, waiting, copies, worst }, nodes, view) {
  const isOpen = view.opened.has(name);
  const shown = copies.filter((copy) => nodes.includes(copy.node));
  return [
    h("tr", { "data-key": name },
      h("th", { scope: "row" }, button("open", name, name, { class: "opener", "aria-expanded": String(isOpen) })),
      h("td", {}, worst ? badge(worst.level, say(worst.word)) : badge("ok", say("alive"))),
      [sum(shown, (copy) => copy.service.served), waiting, view.node ? sum(shown, (copy) => copy.service.running) : running].map(number),
      nodes.map((node) => cell(copies.find((copy) => copy.node === node))),
      h("td.rest")),
    isOpen && h("tr.services", { "data-key": `/${name}` }, h("td", { colspan: nodes.length + 6 }, services(shown))),
  ];
}

/**
 * @param {Status} status
 * @param {View} view
 */
export function projects(status, view) {
  const placed = placements(status);
  const nodes = status.nodes.filter((node) => !view.node || node.letter === view.node);
  const rank = (/** @type {Row} */ { worst }) => (worst ? Number(worst.level === "warning") : 2);
  const shown = status.projects
    .map((project) => assess(project, placed.get(project.name) ?? []))
    .filter((row) => view.matches(row.name) && (row.worst || !view.onlyFaults) && row.copies.some((copy) => nodes.includes(copy.node)))
    .sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
  const letters = nodes.map((node) => {
    const [level, word] = nodeCondition(node);
    return h(`th.cell.${level}`, { title: say(word) }, node.letter);
  });
  const headings = [say("project"), say("state"), numberHeadings("served", "waiting", "running"), letters, h("td.rest")];
  const legend = [badge("ok", say("alive")), h("span.badge", {}, h("b.busy", {}, "2"), say("running")),
    badge("idle", say("legendIdle")), badge("warning", say("legendWarning")), badge("fault", say("legendFault"))];
  return section("projects", say("projects"), [say("showing", shown.length, status.projects.length), status.etcd && h("span", {}, say("ownCounts")), ...legend],
    shown.length ? table(headings, shown.map((row) => rows(row, nodes, view))) : h("p.empty", {}, say(status.projects.length ? "noMatch" : "none")));
}
