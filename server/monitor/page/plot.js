// @ts-check
import { html, render, svg } from "./dom.js";
import { count, latency, minuteOf } from "./format.js";

/**
 * @typedef {{meanMicros: number, slowestMicros: number}} Latency
 * @typedef {{ageMillis: number, perSecond: number, write: ?Latency, read: ?Latency}} Sample
 * @typedef {{name: string, className: string, of: (sample: Sample) => number | undefined}} Series
 */

const MINUTE_MILLIS = 60_000;
const SPAN_MILLIS = 5 * MINUTE_MILLIS;
// Samples come each second, and a read at each refresh. A line is broken where they are further apart.
const GAP_MILLIS = 3500;

/** @type {Series} */
const RATE = { name: "commands", className: "first", of: (sample) => sample.perSecond };
/** @type {Series[]} */
const LATENCIES = [
  { name: "slowest write", className: "third", of: (sample) => sample.write?.slowestMicros },
  { name: "write", className: "first", of: (sample) => sample.write?.meanMicros },
  { name: "read", className: "second", of: (sample) => sample.read?.meanMicros },
];

/** How far across the plot a moment is, in percent. @param {number} ageMillis */
const across = (ageMillis) => 100 * (1 - ageMillis / SPAN_MILLIS);

/** The top of a scale, whose half is a round number too. @param {number} peak */
function roundUp(peak) {
  const step = 2 * 10 ** Math.floor(Math.log10(peak / 2));
  return Math.ceil(peak / step) * step;
}

/** @param {Sample[]} samples @param {Series} series @param {number} top */
function line(samples, series, top) {
  let path = "";
  let lastAge = Infinity;
  for (const sample of samples) {
    const value = series.of(sample);
    if (value === undefined) continue;
    const point = `${across(sample.ageMillis).toFixed(2)},${(100 * (1 - value / top)).toFixed(1)}`;
    path += lastAge - sample.ageMillis > GAP_MILLIS ? `M${point}h0` : `L${point}`; // h0 makes a lone point a dot
    lastAge = sample.ageMillis;
  }
  return svg("path", { class: `line ${series.className}`, d: path });
}

/** A mark at each whole minute of the reader's clock. @param {number} now */
function minuteMarks(now) {
  const marks = [];
  for (let age = now % MINUTE_MILLIS; age < SPAN_MILLIS; age += MINUTE_MILLIS) {
    const x = `${across(age).toFixed(2)}%`;
    marks.push(
      svg("line", { class: "grid", x1: x, x2: x, y1: 0, y2: "100%" }),
      svg("text", { class: "time", x, y: "100%", dy: "1.3em" }, minuteOf(now - age)));
  }
  return marks;
}

/** @param {string} id @param {Sample[]} samples @param {Series[]} series @param {number} leastTop @param {(value: number) => string} label */
function plot(id, samples, series, leastTop, label) {
  const top = roundUp(Math.max(leastTop, ...series.flatMap((s) => samples.map((sample) => s.of(sample) ?? 0))));
  const scale = [0, 50, 100].flatMap((down) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: `${down}%`, y2: `${down}%` }),
    svg("text", { class: "value", x: -6, y: `${down}%` }, label(top * (1 - down / 100))),
  ]);
  const lines = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...series.map((s) => line(samples, s, top)));
  render(id, ...scale, ...minuteMarks(Date.now()), lines);
}

/** @param {Sample[]} samples @param {Series} series */
function legend(samples, series) {
  const latest = samples.filter((sample) => sample.ageMillis < GAP_MILLIS).map(series.of).findLast((value) => value !== undefined);
  return html("span", { class: `key ${series.className}` }, latest === undefined ? series.name : `${series.name} ${latency(latest)}`);
}

/** @param {Sample[]} all Oldest first. */
export function showTraffic(all) {
  const samples = all.filter((sample) => sample.ageMillis <= SPAN_MILLIS);
  plot("throughput", samples, [RATE], 10, (value) => value.toLocaleString("en", { notation: "compact" }));
  render("rate", `${count(samples.at(-1)?.perSecond ?? 0)} now, on this node`);
  plot("latency", samples, LATENCIES, 1000, latency);
  render("legend", ...LATENCIES.map((series) => legend(samples, series)));
}
