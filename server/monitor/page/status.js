// @ts-check
// Asks the node for its status again and again, and says so when no answer comes.
import { showCapacity, showMembers } from "./cluster.js";
import { byID, html, render } from "./dom.js";
import { count, duration } from "./format.js";
import { showHistory } from "./history.js";
import { fragmentFor, showLocks } from "./locks.js";
import { showTraffic } from "./plot.js";
import { shortID, showShards } from "./shards.js";
import { showVerdict } from "./verdict.js";

/**
 * @typedef {{node: string, version: string, level: number, term: number, applied: number, clients: number, problem: string,
 *   members: import("./cluster.js").Member[], capacity: import("./cluster.js").Capacity,
 *   traffic: import("./plot.js").Sample[], locks: ?import("./locks.js").LockList,
 *   history: ?import("./history.js").LockHistory, shards?: import("./shards.js").Shards}} Status
 */

const REFRESH_MILLIS = 2000;
// The page is stale once a request has gone unanswered for this long. The age of the last answer
// would not do, since a browser puts off the refreshes of a hidden tab.
const PATIENCE_MILLIS = 2000;
const TIMEOUT_MILLIS = 15000;
const TICK_MILLIS = 500;
const TYPING_MILLIS = 200;

const searchBox = /** @type {HTMLInputElement} */ (byID("search"));

let title = document.title;
let answeredAt = Date.now();
/** When the oldest request that has had no answer was sent. */
let askedAt = Infinity;
let failure = "";
let request = new AbortController();
let nextRefresh = 0;

const currentSearch = () => new URLSearchParams(location.hash.slice(1)).get("search") ?? "";

/** @param {Status} status @param {boolean} isLoggedIn @param {string} search */
function show(status, isLoggedIn, search) {
  title = `${status.problem ? "Not serving · " : ""}Latchkey ${status.node}`;
  render("node", status.node);
  const facts = [`version ${status.version}`, `level ${status.level}`, `term ${count(status.term)}`, `applied ${count(status.applied)}`, `clients ${count(status.clients)}`];
  if (status.shards) facts.unshift(`shard ${shortID(status.shards.self)}`);
  render("facts", ...facts.map((fact) => html("span", {}, fact)));
  showVerdict(status, isLoggedIn);
  showMembers(status.members, status.node);
  showCapacity(status.capacity);
  showShards(status.shards ?? null);
  showTraffic(status.traffic);
  showLocks(status.locks, search);
  showHistory(status.history);
}

function showFreshness() {
  const isStale = failure !== "" || Date.now() - askedAt > PATIENCE_MILLIS;
  const age = duration(Date.now() - answeredAt);
  document.title = isStale ? `Stale for ${age} · ${title}` : title;
  document.body.classList.toggle("stale", isStale);
  byID("stale").hidden = !isStale;
  render("stale", isStale ? `Stale: this is from ${age} ago. ${failure || "The node does not answer."} Retrying.` : "");
}

/** @param {string} search @param {AbortSignal} signal @returns {Promise<string>} What went wrong, if anything did. */
async function load(search, signal) {
  // fetch refuses a URL with a password in it, which the page's own may have.
  const url = new URL(`status.json?${new URLSearchParams({ search })}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MILLIS)]) });
  if (response.headers.get("Content-Type") !== "application/json") {
    return `The answer is ${response.status}: ${(await response.text()).trim().slice(0, 100)}.`;
  }
  show(await response.json(), response.ok, search);
  answeredAt = Date.now();
  askedAt = Infinity;
  return "";
}

/** Drops the request that is under way, whose search may be an old one. @param {number} millis */
function refreshIn(millis) {
  request.abort();
  clearTimeout(nextRefresh);
  nextRefresh = setTimeout(refresh, millis);
}

async function refresh() {
  request = new AbortController();
  const { signal } = request;
  askedAt = Math.min(askedAt, Date.now());
  const outcome = await load(currentSearch(), signal).catch(() => "The node does not answer.");
  if (signal.aborted) return;
  failure = outcome;
  showFreshness();
  refreshIn(REFRESH_MILLIS);
}

// The search is in the address, so that it can be shared, and so that Back leaves a lock.
searchBox.value = currentSearch();
searchBox.addEventListener("input", () => location.replace(fragmentFor(searchBox.value)));
addEventListener("hashchange", () => {
  const isTyped = searchBox.value === currentSearch();
  if (!isTyped) {
    searchBox.value = currentSearch();
    searchBox.scrollIntoView({ block: "nearest" });
  }
  refreshIn(isTyped ? TYPING_MILLIS : 0);
});
setInterval(showFreshness, TICK_MILLIS);
refresh();
