// Polls the coordinator, holds what the operator has chosen, and draws the page from the two.

import { forgetToken, readStatus, storedToken } from "./api.js";
import { coordinators } from "./coordinators.js";
import { askForToken, confirmUnsafeReplay } from "./dialogs.js";
import { button, h, patch } from "./dom.js";
import { nodes } from "./nodes.js";
import { order } from "./orders.js";
import { overview } from "./overview.js";
import { projects } from "./projects.js";
import { ends, inFlight } from "./requests.js";
import { verdict } from "./verdict.js";
import { clock, language, say, switchLanguage } from "./words.js";

/** @import {Status} from "./api.js" */

const PERIOD_MS = 1000;
const MORE_ROWS = 100;

/** @param {string} text */
const folded = (text) => text.normalize("NFKC").toLowerCase().trim();

export class View {
  /** @type {Status | null} The latest that arrived. */
  status = null;
  /** @type {"open" | "refused" | "lost"} */
  link = "open";
  filter = "";
  /** The only letter to show, unless it is empty. */
  node = "";
  onlyFaults = false;
  /** @type {Set<string>} Projects that show their copies. */
  opened = new Set();
  /** @type {Set<string>} Letters and request numbers with an order under way. */
  pending = new Set();
  /** @type {Map<string, number>} */
  extraRows = new Map();

  /** @param {string} text */
  matches(text) {
    return folded(text).includes(this.filter);
  }
}

const view = new View();
const root = document.body.appendChild(h("div"));

const filters = () =>
  h("div", { id: "filters", role: "search" },
    h("input", { id: "filter", type: "search", placeholder: say("filter"), "aria-label": say("filter") }),
    button("onlyFaults", "", say("onlyFaults"), { "aria-pressed": String(view.onlyFaults) }),
    view.node && button("node", view.node, `${say("only", view.node)} ✕`, { "aria-pressed": "true" }));

/** @type {((status: Status, view: View) => Element | null)[]} From top to bottom. */
const SECTIONS = [coordinators, overview, nodes, filters, projects, ends, inFlight];

function draw() {
  const { status, link } = view;
  const { title, element } = verdict(view);
  document.title = `${title} · a2z`;
  document.documentElement.lang = language;
  patch(root, h("div", {},
    h("header", {},
      h("b", {}, "a2z"), h("span", {}, say("title")),
      // The verdict stays in sight however far the page is scrolled.
      h(`a.${element.className}`, { href: "#" }, title),
      h("small", {}, status && `v${status.version} · ${say("updated", clock(status.time))}`),
      storedToken() && button("forget", "", say("forget"), { id: "forget" }),
      button("language", "", say("otherLanguage"), { id: "language" })),
    h("main", {}, element, status && h(link === "lost" ? "div.stale" : "div", {}, SECTIONS.map((section) => section(status, view))))));
}

let [asked, shown] = [0, 0];

/** @param {string | null} typed A token to try. */
async function refresh(typed = null) {
  const turn = ++asked;
  const answer = await readStatus(typed);
  // An order asks too, and answers may overtake each other.
  if (turn < shown) return;
  shown = turn;
  view.link = typeof answer === "string" ? answer : "open";
  if (answer === "refused") Object.assign(view, { status: null, filter: "" });
  else if (answer !== "lost") view.status = answer;
  draw();
}

async function unlock() {
  for (let wasRefused = false; view.link === "refused"; wasRefused = true) {
    const typed = await askForToken("readToken", wasRefused);
    if (typed === null) return;
    await refresh(typed);
  }
}

async function poll() {
  const before = view.link;
  try {
    if (before !== "refused") await refresh();
    if (before !== "refused" && view.link === "refused") void unlock();
  } finally {
    setTimeout(poll, PERIOD_MS);
  }
}

/**
 * @param {string} target
 * @param {string} path
 */
async function send(target, path) {
  view.pending.add(target);
  draw();
  await order(path);
  await refresh();
  view.pending.delete(target);
}

/** @type {Record<string, (target: string) => unknown>} */
const ACTIONS = {
  language: switchLanguage,
  unlock,
  forget: forgetToken,
  node: (letter) => (view.node = view.node === letter ? "" : letter),
  onlyFaults: () => (view.onlyFaults = !view.onlyFaults),
  open: (name) => view.opened.delete(name) || view.opened.add(name),
  more: (id) => view.extraRows.set(id, (view.extraRows.get(id) ?? 0) + MORE_ROWS),
  drain: (letter) => send(letter, `nodes/${letter}/drain`),
  resume: (letter) => send(letter, `nodes/${letter}/resume`),
  replay: (number) => send(number, `abnormal_ends/${number}/replay`),
  force: async (number) => (await confirmUnsafeReplay(number)) && send(number, `abnormal_ends/${number}/replay?force`),
};

root.addEventListener("click", async ({ target }) => {
  const pressed = target instanceof Element && target.closest("button");
  if (!pressed || pressed.getAttribute("aria-disabled") === "true") return;
  await ACTIONS[pressed.dataset.action ?? ""](pressed.dataset.target ?? "");
  draw();
});

root.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement) view.filter = folded(target.value);
  draw();
});

draw();
void poll();
