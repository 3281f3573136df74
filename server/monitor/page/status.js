// @ts-check
// Names, owners and notes are anybody's, so all text goes in as text, never as HTML.

/**
 * @typedef {{owner: string, note: string, token: string, ageMillis: number, leftMillis: number}} Claim
 * @typedef {{name: string, mode: string, holders: Claim[], waiters: Claim[], holderCount: number, waiterCount: number}} LockStatus
 * @typedef {{id: string, address: string, role: string, answering: ?boolean, lag: ?number}} Member
 * @typedef {{node: string, version: string, term: number, applied: number, clients: number, problem: string,
 *   members: Member[], throughput: number[], locksHeld: number, locks: LockStatus[]}} Status
 */

const REFRESH_MILLIS = 2000;
const TIMEOUT_MILLIS = 30000;
// The plot's viewBox. Its width is in seconds.
const WIDTH = 300;
const HEIGHT = 100;

/** @param {string} id */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {number} n */
const count = (n) => n.toLocaleString("en");

/** @param {string} tag @param {(Node | string)[]} children */
function element(tag, children, className = "") {
  const made = document.createElement(tag);
  made.append(...children);
  if (className) made.className = className;
  return made;
}

/** @param {number} millis */
function duration(millis) {
  const seconds = millis / 1000;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${count(Math.round(seconds / 86400))} days`;
}

/** @param {Member} member @param {string} self */
function memberRow(member, self) {
  const state = member.answering === null ? ["unknown", "quiet"] : member.answering ? ["up", "good"] : ["not answering", "bad"];
  return element("tr", [
    element("td", [member.id === self ? `${member.id} (this node)` : member.id]),
    element("td", [member.address]),
    element("td", [member.role]),
    element("td", [state[0]], state[1]),
    element("td", [member.lag === null ? "" : count(member.lag)]),
  ]);
}

/** @param {Claim[]} claims @param {number} total @param {(claim: Claim) => string} detail */
function claimsCell(claims, total, detail) {
  const shown = claims.map((claim) =>
    element("div", [claim.owner, element("span", [detail(claim)], "quiet"), element("span", [claim.note], "quiet")]));
  if (total > claims.length) shown.push(element("div", [`and ${count(total - claims.length)} more`], "quiet"));
  return element("td", shown);
}

/** @param {LockStatus} lock */
function lockRow(lock) {
  return element("tr", [
    element("td", [lock.name]),
    element("td", [lock.mode]),
    claimsCell(lock.holders, lock.holderCount, (c) => `token ${c.token}, held ${duration(c.ageMillis)}, ${duration(c.leftMillis)} left`),
    claimsCell(lock.waiters, lock.waiterCount, (c) => `waiting ${duration(c.ageMillis)}`),
  ]);
}

/** @param {number[]} rates One for each second, up to now. */
function plot(rates) {
  const peak = Math.max(10, ...rates);
  const step = 2 * 10 ** Math.floor(Math.log10(peak / 2));
  const top = Math.ceil(peak / step) * step;
  const left = WIDTH - rates.length + 1;
  const points = rates.map((rate, i) => `${left + i},${(HEIGHT * (1 - rate / top)).toFixed(1)}`).join(" ");
  byID("line").setAttribute("points", points);
  byID("area").setAttribute("points", `${left},${HEIGHT} ${points} ${WIDTH},${HEIGHT}`);
  byID("top").textContent = count(top);
  byID("middle").textContent = count(top / 2);
  byID("rate").textContent = `${count(rates.at(-1) ?? 0)} now, on this node`;
}

/** Keeps rows that have not changed, and so the reader's selection in them.
 * @param {string} id @param {HTMLElement[]} rows */
function setRows(id, rows) {
  const old = [...byID(id).children];
  rows.forEach((row, i) => (i >= old.length ? byID(id).append(row) : old[i].isEqualNode(row) || old[i].replaceWith(row)));
  old.slice(rows.length).forEach((row) => row.remove());
}

/** @param {Status} status */
function show(status) {
  document.title = `Latchkey ${status.node}`;
  byID("node").textContent = status.node;
  byID("facts").textContent =
    `version ${status.version} · term ${count(status.term)} · applied ${count(status.applied)} · clients ${count(status.clients)}`;
  setRows("members", status.members.map((member) => memberRow(member, status.node)));
  plot(status.throughput);
  setRows("locks", status.locks.map(lockRow));
  byID("lock-table").hidden = status.locks.length === 0;
  const some = status.locks.length < status.locksHeld ? `, ${count(status.locks.length)} shown` : "";
  byID("lock-count").textContent = status.problem ? "not known" : `${count(status.locksHeld)} held${some}`;
}

/** @param {string} problem @param {boolean} isStale */
function warn(problem, isStale) {
  byID("problem").textContent = problem;
  byID("problem").hidden = !problem;
  document.querySelector("main")?.classList.toggle("stale", isStale);
}

async function refresh() {
  try {
    // fetch refuses a URL with a password in it, which the page's own may have.
    const url = new URL("status.json", location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MILLIS) });
    if (!response.ok) throw new Error(await response.text());
    const status = /** @type {Status} */ (await response.json());
    show(status);
    warn(status.problem && `Not serving: ${status.problem}.`, false);
  } catch (error) {
    warn(`No news from this node: ${error instanceof Error ? error.message : error}`, true);
  }
  setTimeout(refresh, REFRESH_MILLIS);
}

refresh();
