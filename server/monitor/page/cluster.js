// @ts-check
import { html, render } from "./dom.js";
import { count, size } from "./format.js";

/**
 * @typedef {{id: string, address: string, role: string, connected: boolean, answering: ?boolean, lag: ?number}} Member
 * @typedef {{usedBytes: number, limitBytes: number, isFull: boolean}} Gauge
 * @typedef {{keys: Gauge, locks: Gauge, process: Gauge, disk: ?Gauge}} Capacity
 */

/** The leader's word if there is one, and else this node's. @param {Member} member */
export const isUp = (member) => member.answering ?? member.connected;

/** @param {Member} member */
function stateOf(member) {
  if (member.answering === null) return member.connected ? "reachable" : "unreachable";
  return member.answering ? "up" : "down";
}

/** @param {Member[]} members @param {string} self */
export function showMembers(members, self) {
  render("members", ...members.map((member) =>
    html("tr", { "data-key": member.id },
      html("td", {}, html("span", { class: "id" }, member.id === self ? `${member.id} (this node)` : member.id), " ", html("span", { class: "quiet id" }, member.address)),
      html("td", { class: "word" }, member.role),
      html("td", { class: isUp(member) ? "word good" : "word bad" }, stateOf(member)),
      member.lag === null ? html("td", { class: "word number quiet" }, "unknown") : html("td", { class: "word number" }, count(member.lag)))));
}

/** @param {string} name @param {?Gauge} gauge */
function gaugeRow(name, gauge) {
  if (!gauge) return html("tr", {}, html("td", {}, name), html("td", {}), html("td", { class: "number quiet" }, "unknown"));
  const { usedBytes, limitBytes, isFull } = gauge;
  const share = isFull ? 1 : usedBytes / limitBytes;
  return html("tr", {},
    html("td", {}, name),
    html("td", {}, limitBytes ? html("meter", { value: share, low: 0.8, high: 0.95, optimum: 0, "aria-label": name }) : ""),
    html("td", { class: isFull ? "number bad" : "number" }, limitBytes ? `${size(usedBytes)} of ${size(limitBytes)}` : `${size(usedBytes)}, no limit`));
}

/** @param {Capacity} capacity */
export function showCapacity({ keys, locks, process, disk }) {
  render("capacity", gaugeRow("Keys", keys), gaugeRow("Locks", locks), gaugeRow("Process", process), gaugeRow("Disk", disk));
}
