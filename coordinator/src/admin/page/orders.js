// Sends an operator's order, and asks for the admin token until one is accepted.

import { post } from "./api.js";
import { askForToken, tell } from "./dialogs.js";
import { say } from "./words.js";

/** @param {string} path */
export async function order(path) {
  try {
    let response = await post(path, null);
    for (let wasRefused = false; response.status === 403; wasRefused = true) {
      const typed = await askForToken("adminToken", wasRefused);
      if (typed === null) return;
      response = await post(path, typed);
    }
    if (!response.ok) await tell(say("orderFailed"), await response.text());
  } catch {
    await tell(say("lost"), say("orderUnknown"));
  }
}
