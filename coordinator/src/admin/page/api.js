// The coordinator's calls, the shape of their answers, and the token, which lasts only as long as the tab.

/**
 * @typedef {object} Service A project on a node.
 * @property {string} name
 * @property {"alive" | "abnormal_end"} state
 * @property {number} running
 * @property {number} served
 * @property {number} waited
 * @property {string | null} load_error
 * @property {string[]} problems
 * @property {boolean} last_good
 * @property {string | null} version
 * @property {string | null} saves_to
 * @property {boolean} differs
 * @property {boolean} moved
 * @property {string | null} diverging
 */

/**
 * @typedef {object} ClusterNode
 * @property {string} letter
 * @property {"agent" | "legacy"} kind
 * @property {"alive" | "draining" | "down"} state
 * @property {boolean} drained
 * @property {number} workers
 * @property {number} running
 * @property {number} running_elsewhere For other coordinators.
 * @property {string | null} clash
 * @property {string[]} differing_settings
 * @property {Service[]} projects
 */

/**
 * @typedef {object} Coordinator
 * @property {string} name
 * @property {string} admin
 * @property {boolean} this
 * @property {"alive" | "down" | "unknown"} state
 * @property {boolean} serves It has agents, and is not stopping.
 * @property {boolean} holds_share
 */

/** @typedef {{name: string, running: number, waiting: number, nodes: number, diverging: boolean}} Project */
/** @typedef {{number: string, project: string, command: string | null, node: string | null}} Summary */
/** @typedef {{time: number, requests: number, failures: number, total_ms: number, slowest_ms: number}} Second */

/**
 * @typedef {object} Ending
 * @property {"timeout" | "node_lost" | "reply_broken" | "coordinator_stopped"} cause
 * @property {boolean} may_have_written
 * @property {number} time
 * @property {"safe" | "unsafe" | "not_kept"} replay
 * @property {{number: string, status: number} | null} replayed
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {number} time
 * @property {ClusterNode[]} nodes
 * @property {Project[]} projects
 * @property {number} queue_limit
 * @property {(Summary & {age_ms: number})[]} in_flight
 * @property {(Summary & Ending)[]} abnormal_ends
 * @property {{path: string, state: "ok" | "lost" | "standby", error: string | null} | null} share
 * @property {Coordinator[]} coordinators
 * @property {{state: "ok" | "lost", error: string | null, numbers_left: number} | null} etcd
 * @property {Second[]} trend
 */

/** A coordinator that is silent for this long counts as lost. */
const PATIENCE_MS = 4000;
const KEY = "a2z-token";

export const storedToken = () => sessionStorage.getItem(KEY);
export const forgetToken = () => sessionStorage.removeItem(KEY);

/**
 * A token that was just typed is kept only if it is accepted, so a slip does not displace one that works.
 * @param {string} path
 * @param {RequestInit} options
 * @param {string | null} typed
 */
async function call(path, options, typed) {
  const token = typed ?? storedToken();
  // A header cannot carry other characters, and no token has them.
  const headers = token && /^[ -~]+$/.test(token) ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store" });
  if (typed && response.status !== 403) sessionStorage.setItem(KEY, typed);
  return response;
}

/**
 * @param {string | null} typed
 * @returns {Promise<Status | "refused" | "lost">}
 */
export async function readStatus(typed) {
  try {
    const response = await call("status", { signal: AbortSignal.timeout(PATIENCE_MS) }, typed);
    if (response.status === 403) return "refused";
    return response.ok ? await response.json() : "lost";
  } catch {
    return "lost";
  }
}

/**
 * @param {string} path
 * @param {string | null} typed
 */
export const post = (path, typed) => call(path, { method: "POST" }, typed);
