import assert from "node:assert/strict";
import os from "node:os";
import { test } from "node:test";
import { Fenced, LockLost } from "latchkey";
import { aborted, block, connect, eventually, HOUR, unique } from "./support.js";

const onLinux = { skip: process.platform !== "linux" };

const [uptime, wallClock] = [os.uptime, Date.now];
let suspended = 0;
os.uptime = () => uptime() + suspended / 1000;
Date.now = () => wallClock() + suspended;

/** Does what a suspension does: the uptime and the wall clock move on, while timers and performance.now() do not. */
function suspend(duration) {
  suspended += duration;
}

test("a lease knows of a blocked event loop before any timer has run", async (t) => {
  const client = connect(t);
  const leases = await Promise.all(Array.from({ length: 5 }, () => client.lock(unique(), { ttl: 2000 })));
  const [asked, thrown, reasoned] = leases.map((lease) => lease.signal);
  block(1900);
  assert.equal(asked.aborted, true);
  assert.throws(() => thrown.throwIfAborted(), LockLost);
  assert.ok(reasoned.reason instanceof LockLost);
  await Promise.all([assert.rejects(leases[3].do("GET", "k"), Fenced), assert.rejects(leases[4].unlock(), LockLost)]);
});

test("a suspension past the lease ends it", onLinux, async (t) => {
  const client = connect(t);
  const [asked, awaited] = [await client.lock(unique(), { ttl: HOUR }), await client.lock(unique(), { ttl: HOUR })];
  const woken = aborted(awaited.signal);
  suspend(HOUR);
  assert.equal(asked.remaining, 0);
  assert.ok((await woken) instanceof LockLost);
});

test("a shorter suspension brings the renewal forward", onLinux, async (t) => {
  const lease = await connect(t).lock(unique(), { ttl: HOUR });
  suspend(HOUR / 2);
  assert.ok(lease.remaining < HOUR / 2);
  await eventually(() => lease.remaining > 0.8 * HOUR);
});

test("a step of the wall clock costs no lease", async (t) => {
  const lease = await connect(t).lock(unique(), { ttl: HOUR });
  t.mock.method(Date, "now", () => 9e12);
  await lease.unlock();
});
