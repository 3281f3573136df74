// @ts-check
import { byID, html, render } from "./dom.js";
import { count, counted, duration } from "./format.js";

/**
 * @typedef {{text: string, search: string}} LockName
 * @typedef {{owner: string, note: string, mode: string, token: string, ageMillis: number, leftMillis: number,
 *   otherCount: number, others: LockName[]}} Claim
 * @typedef {{name: LockName, holders: Claim[], waiters: Claim[], holderCount: number, waiterCount: number}} LockStatus
 * @typedef {{held: number, waiters: number, shown: LockStatus[], isExact: boolean, hasMore: boolean, isCutShort: boolean}} LockList
 */

/** The part of the page's address that has a search. @param {string} search */
export const fragmentFor = (search) => `#${new URLSearchParams({ search })}`;

/** A user's text, cut to two lines. @param {string} text */
export const clamped = (text, className = "") => html("div", { class: `text ${className}`, title: text }, text);

/** A link to one lock alone. @param {LockName} name */
export const lockLink = (name) =>
  html("a", { class: "text", href: fragmentFor(name.search), title: name.text }, name.text || name.search);

/** Facts in a line, which breaks only between them. Each keeps its node while its neighbours change. @param {(Node | string)[]} items */
export const facts = (...items) => html("div", { class: "facts quiet" }, ...items.map((item) => html("span", {}, item)));

/** @param {string} token */
export const tokenOf = (token) => html("span", {}, "token ", html("span", { class: "token" }, token));

/** @param {Claim} claim */
const holder = (claim) =>
  html("li", { "data-key": claim.token },
    clamped(claim.owner),
    facts(tokenOf(claim.token), `held ${duration(claim.ageMillis)}`, `${duration(claim.leftMillis)} left`),
    clamped(claim.note, "quiet"));

/** What else a LOCK.ACQUIREALL waits for. @param {Claim} claim */
function others(claim) {
  if (claim.otherCount === 0) return "";
  const unnamed = claim.otherCount - claim.others.length;
  return facts("also needs", ...claim.others.map(lockLink), unnamed > 0 ? counted(unnamed, "other lock") : "");
}

/** @param {Claim} claim */
const waiter = (claim) =>
  html("li", { "data-key": claim.owner },
    clamped(claim.owner),
    facts(html("span", { class: "waiting" }, `waiting ${duration(claim.ageMillis)}`), claim.mode),
    others(claim),
    clamped(claim.note, "quiet"));

/** @param {LockName} name @param {number} left */
const more = (name, left) => (left > 0 ? html("a", { class: "quiet", href: fragmentFor(name.search) }, `and ${count(left)} more`) : "");

/** @param {LockStatus} lock */
function lockRow({ name, holders, waiters, holderCount, waiterCount }) {
  const mode = [...holders, ...waiters][0].mode;
  return html("tr", { "data-key": name.search },
    html("td", {}, lockLink(name), facts(mode, holderCount > 1 ? `${count(holderCount)} holders` : "", waiterCount > 0 ? counted(waiterCount, "waiter") : "")),
    html("td", { "data-label": "Held by" },
      html("ul", {}, ...holders.map(holder)),
      holderCount === 0 ? html("span", { class: "quiet" }, "Nobody: the first waiter also needs another lock.") : more(name, holderCount - holders.length)),
    waiterCount === 0 ? html("td", {}) : html("td", { "data-label": "Queue" }, html("ol", {}, ...waiters.map(waiter)), more(name, waiterCount - waiters.length)));
}

/** @param {?LockList} list @param {string} search */
function noteOn(list, search) {
  if (!list) return "The locks are not known while this node is not serving.";
  if (list.hasMore) return "There are more. Search for a name to find one.";
  if (list.isCutShort) return "There are too many locks to search them all. Type the start of a name to be sure of finding it.";
  if (list.shown.length > 0) return "";
  if (list.isExact) return "This lock is free, or you may not read it.";
  return search ? "No lock that is in use, and that you may read, has this in its name." : "No lock that you may read is in use.";
}

/** @param {?LockList} list @param {string} search */
export function showLocks(list, search) {
  render("lock-count", list ? `${count(list.held)} held, ${count(list.waiters)} waiting` : "");
  render("locks", ...(list?.shown ?? []).map(lockRow));
  render("lock-note", noteOn(list, search));
  byID("lock-table").hidden = !list?.shown.length;
  byID("lock-section").classList.toggle("alone", Boolean(list?.isExact));
}
