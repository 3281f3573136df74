// @ts-check
import { byID, html, render } from "./dom.js";
import { momentOf } from "./format.js";
import { clamped, facts, lockLink, tokenOf } from "./locks.js";

/**
 * @typedef {{unixMillis: number, kind: string, name: import("./locks.js").LockName, token: string,
 *   owner: string, note: string, user: string, address: string}} LockEvent
 * @typedef {{problem: string, events: LockEvent[], hasMore: boolean}} LockHistory
 */

/** @param {LockEvent} event */
function eventRow({ unixMillis, kind, name, token, owner, note, user, address }) {
  const isLoss = kind === "expired" || kind === "broken";
  return html("tr", { "data-key": `${kind} ${token} ${name.search}` },
    html("td", {}, lockLink(name), facts(momentOf(unixMillis))),
    html("td", { "data-label": "Owner" }, clamped(owner), facts(tokenOf(token)), clamped(note, "quiet")),
    html("td", { "data-label": "Event" },
      html("div", { class: isLoss ? "bad" : "" }, kind),
      clamped(user ? `call from ${user} at ${address}` : "", "quiet")));
}

/** @param {LockHistory} history */
function noteOn({ problem, events, hasMore }) {
  if (problem) return `No history: ${problem}.`;
  if (hasMore) return "The command “latchkey history” shows older events.";
  return events.length === 0 ? "The history has nothing for this search that you may read." : "";
}

/** @param {?LockHistory} history It comes only with a search. */
export function showHistory(history) {
  byID("history-section").hidden = !history;
  byID("history-table").hidden = !history?.events.length;
  render("history", ...(history?.events ?? []).map(eventRow));
  render("history-note", history ? noteOn(history) : "");
}
