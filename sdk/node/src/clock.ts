import os from "node:os";

/** How far the time since boot has been seen to be ahead of `performance.now()`. */
let ahead = 0;
/** How far the wall clock was ahead of `performance.now()` when the uptime was last read. */
let wallAhead = -Infinity;

/**
 * Reads, in milliseconds, a clock that never goes back and that goes on while the machine is
 * suspended, as a lease does. On Linux `performance.now()` stands still then. The uptime does
 * not, but counts in steps of 10 ms, so it only corrects the other.
 *
 * The uptime is read only after the wall clock has jumped, as it does in a suspension. To read
 * it every time would take about a third of the CPU time of a lock cycle.
 */
export function now(): number {
  const wall = Date.now() - performance.now();
  if (process.platform === "linux" && Math.abs(wall - wallAhead) > 5) {
    wallAhead = wall;
    ahead = Math.max(ahead, os.uptime() * 1000 - performance.now());
  }
  return performance.now() + ahead;
}
