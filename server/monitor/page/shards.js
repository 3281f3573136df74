// @ts-check
import { byID, html, render } from "./dom.js";
import { count, counted } from "./format.js";

/**
 * @typedef {{id: string, nodes: string[], slots: number, ranges: string[]}} Shard
 * @typedef {{to: string, slots: number, frozen: number}} Move
 * @typedef {{self: string, all: Shard[], move: ?Move, sources: string[], failure: string}} Shards
 */

const RANGES_SHOWN = 6;

/** As the tool shows it. @param {string} id */
export const shortID = (id) => id.slice(0, 8);

/** @param {string[]} ranges */
function abridged(ranges) {
  const shown = ranges.slice(0, RANGES_SHOWN).join(", ");
  return ranges.length > RANGES_SHOWN ? `${shown} and ${count(ranges.length - RANGES_SHOWN)} more` : shown;
}

/** @param {Shard} shard @param {string} self */
function shardRow({ id, nodes: [master, ...others], slots, ranges }, self) {
  return html("tr", { "data-key": id },
    html("td", {}, id === self ? `${shortID(id)} (this shard)` : shortID(id)),
    html("td", { "data-label": "Master" }, html("span", { class: "id" }, master), html("div", { class: "quiet" }, others.join(", "))),
    html("td", { "data-label": "Slots" }, count(slots), html("div", { class: "quiet" }, abridged(ranges))));
}

/** @param {Shards} shards */
function movesOf({ self, all, move, sources, failure }) {
  const moves = sources.map((source) => `Receiving slots from ${shortID(source)}.`);
  if (move) moves.push(`Moving ${counted(move.slots, "slot")} to ${shortID(move.to)}.`);
  if (move?.frozen) moves.push(`Commands wait on ${counted(move.frozen, "frozen slot")}.`);
  if (failure) moves.push(`The last move stopped, since ${failure}.`);
  if (!all.some(({ id }) => id === self)) moves.push("This shard is not on the map.");
  return moves.join(" ");
}

/** @param {?Shards} shards */
export function showShards(shards) {
  byID("shard-section").hidden = !shards;
  if (!shards) return;
  render("shards", ...shards.all.map((shard) => shardRow(shard, shards.self)));
  const moves = movesOf(shards);
  render("moves", html("span", { class: moves ? "waiting" : "quiet" }, moves || "No slot is leaving this shard."));
}
