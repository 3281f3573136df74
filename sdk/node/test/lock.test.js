import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Closed, Fenced, LockLost, NotAcquired, Unlocked } from "latchkey";
import { aborted, connect, eventually, first, HOUR, queued, relay, unique, waiters } from "./support.js";

test("withLock returns what its work does, and unlocks", async (t) => {
  const [client, name] = [connect(t), unique()];
  const lease = await client.withLock(name, { note: "né 7" }, async (lease) => {
    const { mode, limit, holders } = await client.info(name);
    assert.deepEqual([mode, limit, holders[0].token, holders[0].note], ["exclusive", null, lease.token, "né 7"]);
    assert.deepEqual(await client.names(`${name}*`), [name]);
    assert.ok(lease.remaining > 0 && lease.remaining <= 9000);
    return lease;
  });
  assert.equal(await client.info(name), null);
  assert.ok(lease.signal.reason instanceof Unlocked);
  assert.equal(lease.remaining, 0);
  await assert.rejects(lease.do("GET", name), Unlocked);
  await lease.unlock();
});

test("withLock passes on the error of its work, and unlocks", async (t) => {
  const [client, name, error] = [connect(t), unique(), new Error("mine")];
  await assert.rejects(
    client.withLock(name, () => Promise.reject(error)),
    error,
  );
  assert.equal(await client.info(name), null);
});

test("withLock rejects with LockLost however its work ends", async (t) => {
  const [client, name] = [connect(t), unique()];
  await assert.rejects(
    client.withLock(name, { ttl: HOUR }, () => client.break(name)),
    { name: "LockLost" },
  );

  const stopped = client.withLock(name, { ttl: HOUR, watchBreaks: true }, async ({ signal, token }) => {
    assert.equal(await client.break(name, { token: token + 1 }), 0);
    assert.equal(await client.break(name, { token }), 1);
    await sleep(HOUR, undefined, { signal });
  });
  await assert.rejects(stopped, (error) => error instanceof LockLost && error.cause.name === "AbortError");

  const fenced = client.withLock(name, { ttl: HOUR }, (lease) => client.break(name).then(() => lease.do("GET", name)));
  await assert.rejects(fenced, Fenced);
});

test("callers in one process exclude each other, in rising order of token", async (t) => {
  const [client, name, tokens] = [connect(t), unique(), []];
  const work = async ({ token }) => {
    tokens.push(token);
    await sleep(2);
    assert.equal(tokens.at(-1), token);
  };
  await Promise.all(Array.from({ length: 20 }, () => client.withLock(name, work)));
  assert.deepEqual(tokens, [...new Set(tokens)].sort());
});

test("a lock that is not had in time leaves no place", async (t) => {
  const [client, name] = [connect(t), unique()];
  await client.lock(name);
  await assert.rejects(client.lock(name, { wait: 0 }), NotAcquired);
  await assert.rejects(client.lock(name, { wait: 50.5 }), NotAcquired);
  assert.deepEqual(await waiters(client, name), []);
});

test("shared locks, semaphores and several names", async (t) => {
  const [client, read, pool, a, b] = [connect(t), unique(), unique(), unique(), unique()];
  await Promise.all([client.lock(read, { shared: true }), client.lock(read, { shared: true })]);
  await assert.rejects(client.lock(read, { wait: 0 }), NotAcquired);

  await Promise.all([client.lock(pool, { limit: 2 }), client.lock(pool, { limit: 2 })]);
  await assert.rejects(client.lock(pool, { limit: 2, wait: 0 }), NotAcquired);
  await assert.rejects(client.lock(pool, { limit: 3 }), { name: "ReplyError" });

  const both = await client.lock([a, b, a], { ttl: HOUR, watchBreaks: true });
  await assert.rejects(client.lock(b, { wait: 0 }), NotAcquired);
  await client.break(b);
  assert.ok((await aborted(both.signal)) instanceof LockLost);
  await assert.rejects(both.unlock(), LockLost);
  assert.equal(await client.info(a), null);
});

test("an owner re-enters, and the grant ends with its last lease", async (t) => {
  const [client, name] = [connect(t), unique()];
  const outer = await client.lock(name, { owner: "me" });
  await client.withLock(name, { owner: "me", wait: 0 }, (inner) => assert.equal(inner.token, outer.token));
  assert.equal((await client.info(name)).holders[0].holds, 1);
  await outer[Symbol.asyncDispose]();
  assert.equal(await client.info(name), null);
});

test("a lease renews itself while others of its client wait, and so does one that waited long", async (t) => {
  const [client, name, ttl] = [connect(t), unique(), 3000];
  const held = await client.lock(name, { ttl });
  const next = client.lock(name, { ttl, note: "next" });
  await queued(client, name, 1);
  const last = client.lock(name, { ttl, note: "last" });
  await sleep(1.5 * ttl);
  assert.deepEqual(await waiters(client, name), ["next", "last"]);
  await held.unlock();
  await (await next).unlock();
  await (await last).unlock();
});

test("a lock can be left taken after its lease is unlocked, or its holder dies", async (t) => {
  const [client, after, firstTtl] = [connect(t), unique(), unique()];
  await (await client.lock(after, { ttl: 3 * HOUR })).unlock({ after: HOUR });
  await client.lock(firstTtl, { firstTtl: HOUR });
  for (const name of [after, firstTtl]) {
    const { ttl } = (await client.info(name)).holders[0];
    assert.ok(ttl > 0.9 * HOUR && ttl < 1.1 * HOUR, `${ttl} ms are left`);
  }
});

test("on a cluster at level 1, a lock is left taken by a renewal", async (t) => {
  const node = await relay(t, (request) => (request.includes("AFTER") ? "-ERR syntax error" : undefined));
  const [client, name] = [connect(t, { addrs: [node.addr] }), unique()];
  await (await client.lock(name)).unlock({ after: HOUR });
  assert.ok((await client.info(name)).holders[0].ttl > 0.9 * HOUR);
});

test("a signal cancels waits, and leaves no place or listener behind", async (t) => {
  const [client, name, stop, reason] = [connect(t), unique(), new AbortController(), new Error("enough")];
  const held = await client.lock(name, { signal: stop.signal });
  assert.deepEqual(getEventListeners(stop.signal, "abort"), []);
  const waits = Array.from({ length: 15 }, () => assert.rejects(client.lock(name, { signal: stop.signal }), reason));
  await queued(client, name, 15);
  stop.abort(reason);
  await Promise.all(waits);
  await queued(client, name, 0);
  await assert.rejects(client.lock(unique(), { signal: stop.signal }), reason);
  await held.unlock();
});

test("a cancelled call that its release overtakes leaves no grant behind", async (t) => {
  const [name, stop, requests] = [unique(), new AbortController(), []];
  const node = await relay(t, (request) => {
    requests.push(request);
    if (!request.includes("LOCK.ACQUIRE")) return undefined;
    stop.abort();
    return sleep(50);
  });
  const client = connect(t, { addrs: [node.addr] });
  await assert.rejects(client.lock(name, { ttl: HOUR, signal: stop.signal }), { name: "AbortError" });
  await sleep(100);
  await eventually(async () => (await client.info(name)) === null);
  assert.ok(requests.filter((request) => request.includes("LOCK.RELEASE")).length > 1);
});

test("a grant that ends before it is handed over is asked for again", async (t) => {
  const node = await relay(t, (request) => slowAcquire(request) ?? lostRenewal(request));
  const [slowAcquire, lostRenewal] = [first("LOCK.ACQUIRE", () => sleep(1100)), first("LOCK.RENEW", "$-1")];
  const [client, name] = [connect(t, { addrs: [node.addr] }), unique()];
  await client.withLock(name, { ttl: 3000 }, (lease) => lease.do("GET", name));
  assert.equal(lostRenewal("LOCK.RENEW"), undefined);
});

test("history tells who held a lock, and how that ended", async (t) => {
  const [client, name] = [connect(t), unique()];
  const { token } = await client.lock(name, { note: "mine" });
  await client.break(name);
  const [broken, granted, ...others] = await client.history({ pattern: name });
  assert.deepEqual([broken.event, granted.event, granted.token, granted.note], ["broken", "granted", token, "mine"]);
  assert.deepEqual(others, []);
  assert.ok(Math.abs(granted.time - Date.now()) < HOUR);
  assert.deepEqual(await client.history({ pattern: name, count: 1 }), [broken]);
  assert.deepEqual(await client.history({ pattern: name, since: new Date(Date.now() + HOUR) }), []);
});

test("close ends waits and leases, and releases nothing", async (t) => {
  const [client, other, name] = [connect(t), connect(t), unique()];
  const lease = await client.lock(name, { ttl: HOUR });
  const waiting = assert.rejects(client.lock(name), Closed);
  await queued(other, name, 1);
  await client.close();
  await waiting;
  assert.ok(lease.signal.reason instanceof Closed);
  const calls = [lease.unlock(), lease.do("GET", name), client.lock(name), client.info(name), client.break(name)];
  await Promise.all(calls.map((call) => assert.rejects(call, Closed)));
  await queued(other, name, 0);
  assert.equal((await other.info(name)).holders[0].token, lease.token);
});
