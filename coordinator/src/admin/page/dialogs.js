// Questions to the operator. They stand outside the part of the page that is redrawn.

import { badge, h } from "./dom.js";
import { say } from "./words.js";

/** @import {Child} from "./dom.js" */

/**
 * @param {string} title
 * @param {Child[]} content
 * @param {Child[]} buttons Enter presses the first.
 * @returns {Promise<boolean>} Whether the answer was yes.
 */
function ask(title, content, buttons) {
  const form = h("form", { method: "dialog" }, h("h2", {}, title), ...content, h("div.buttons", {}, ...buttons));
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, form));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

const cancel = () => h("button", { value: "no", formnovalidate: true }, say("cancel"));

/**
 * @param {"readToken" | "adminToken"} which
 * @param {boolean} wasRefused
 * @returns {Promise<string | null>} Null if the operator gives up.
 */
export async function askForToken(which, wasRefused) {
  const input = /** @type {HTMLInputElement} */ (h("input", { type: "password", autocomplete: "off", required: true }));
  const content = [h("label", {}, say(which), input), wasRefused && badge("fault", say("tokenRefused")), h("p.note", {}, say("tokenKept"))];
  const isGiven = await ask(say("tokenTitle"), content, [h("button.primary", { value: "yes" }, say("proceed")), cancel()]);
  return isGiven ? input.value.normalize("NFKC").trim() : null;
}

/** @param {string} number */
export const confirmUnsafeReplay = (number) =>
  ask(say("forceTitle", number), [h("p", {}, say("forceText"))], [cancel(), h("button.danger", { value: "yes" }, say("forceYes"))]);

/**
 * @param {string} title
 * @param {string} text
 */
export const tell = (title, text) => ask(title, [h("p", {}, text)], [h("button", {}, say("close"))]);
