// @ts-check

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
const threeDigits = (n) => count(Number(n.toPrecision(3)));

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} millis */
export function duration(millis) {
  const seconds = millis / 1000;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${count(Math.round(seconds / 86400))} days`;
}

/** @param {number} micros */
export const latency = (micros) => (micros < 1e6 ? `${threeDigits(micros / 1e3)} ms` : `${threeDigits(micros / 1e6)} s`);

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${threeDigits(bytes / 1024 ** power)} ${units[power]}`;
}

/** The reader's time of day. @param {number} unixMillis */
export const minuteOf = (unixMillis) => new Date(unixMillis).toLocaleTimeString("en-GB", { timeStyle: "short" });

/** The reader's date and time. @param {number} unixMillis */
export const momentOf = (unixMillis) => new Date(unixMillis).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
