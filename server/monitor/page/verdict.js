// @ts-check
import { isUp } from "./cluster.js";
import { html, render } from "./dom.js";
import { counted, size } from "./format.js";

/** @typedef {import("./status.js").Status} Status */

/** All that could keep a job from going on, worst first. @param {Status} status @param {boolean} isLoggedIn */
function problemsOf({ problem, members, capacity: { keys, locks, disk } }, isLoggedIn) {
  const problems = [];
  if (problem) problems.push(`Not serving: ${problem}.`);
  if (!isLoggedIn) problems.push("Your password cannot be checked until it serves again. This page keeps trying.");
  if (keys.isFull) problems.push("Writes that add data are refused with OOM: the keys are past maxmemory. Delete some, or raise it.");
  if (locks.isFull) problems.push("New grants and waits are refused with OOM: the locks take all the memory that they may. Release some.");
  if (disk?.isFull) problems.push(`The disk is nearly full, with ${size(disk.limitBytes - disk.usedBytes)} left. A node whose log fills its disk exits.`);
  for (const member of members.filter((m) => !isUp(m))) {
    problems.push(member.answering === null ? `${member.id} cannot be reached from this node.` : `${member.id} is down, or cut off from the leader.`);
  }
  return problems;
}

/** @param {Status} status @param {boolean} isLoggedIn */
export function showVerdict(status, isLoggedIn) {
  const problems = problemsOf(status, isLoggedIn);
  const waiters = status.locks?.waiters ?? 0;
  const waiting = waiters === 0 ? "Nobody is waiting for a lock." : `${counted(waiters, "call")} ${waiters === 1 ? "is" : "are"} waiting for a lock.`;
  render("verdict", problems.length > 0
    ? html("ul", { class: "bad" }, ...problems.map((problem) => html("li", {}, problem)))
    : html("p", {}, html("span", { class: "good" }, status.shards ? "This shard is serving, and all its members are up." : "Serving, and every member is up."), " ", waiting));
}
