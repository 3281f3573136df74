import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { LockLost, Unavailable, Uncertain } from "latchkey";
import { aborted, ADDR, connect, eventually, first, HOUR, queued, relay, unique, waiters } from "./support.js";

for (const fault of ["kill", "hang"]) {
  test(`a lease outlives its node: ${fault}`, async (t) => {
    const [node, name] = [await relay(t), unique()];
    await connect(t, { addrs: [node.addr, ADDR] }).withLock(name, { ttl: 3000 }, async (lease) => {
      node[fault]();
      await sleep(3500);
      assert.equal(await lease.do("INCR", name), 1);
    });
  });
}

test("a waiter keeps its place when its node hangs", async (t) => {
  const [node, direct, name] = [await relay(t), connect(t), unique()];
  const held = await direct.lock(name);
  const next = connect(t, { addrs: [node.addr, ADDR] }).lock(name, { note: "next" });
  await queued(direct, name, 1);
  const last = direct.lock(name, { note: "last" });
  await queued(direct, name, 2);
  node.hang();
  assert.deepEqual(await waiters(direct, name), ["next", "last"]);
  await held.unlock();
  await (await next).unlock();
  await (await last).unlock();
});

test("a waiter whose call is swallowed asks again", async (t) => {
  const node = await relay(t, first("LOCK.ACQUIRE", new Promise(() => undefined)));
  await connect(t, { addrs: [node.addr] }).withLock(unique(), () => undefined);
});

test("a lease that is cut off ends before the next begins", async (t) => {
  const [node, name] = [await relay(t), unique()];
  const lease = await connect(t, { addrs: [node.addr] }).lock(name, { ttl: 2000 });
  node.hang();
  const lost = aborted(lease.signal);
  const next = connect(t).lock(name);
  assert.ok((await Promise.race([lost, next])) instanceof LockLost);
  await next;
});

test("a break is heard of on the next node", async (t) => {
  const [node, name] = [await relay(t), unique()];
  const client = connect(t, { addrs: [node.addr, ADDR] });
  const lease = await client.lock(name, { ttl: HOUR, watchBreaks: true });
  await eventually(() => node.connections() > 1);
  node.hang();
  await client.info(name);
  await client.break(name);
  assert.ok((await aborted(lease.signal)) instanceof LockLost);
});

test("without a node, calls are Unavailable and finished work still counts", async (t) => {
  const [node, name] = [await relay(t), unique()];
  const client = connect(t, { addrs: [node.addr], timeout: 1500 });
  const result = await client.withLock(name, { ttl: HOUR }, async (lease) => {
    node.kill();
    const refused = { name: "Unavailable", message: new RegExp(`${node.addr}: .*ECONNREFUSED`) };
    await assert.rejects(client.info(name), refused);
    await Promise.all(
      [lease.do("GET", name), client.lock(name, { wait: 0 })].map((call) => assert.rejects(call, refused)),
    );
    return "done";
  });
  assert.equal(result, "done");
});

test("a command to a node that hangs is Uncertain only if it was sent", async (t) => {
  const node = await relay(t);
  const lease = await connect(t, { addrs: [node.addr], timeout: 1500 }).lock(unique(), { ttl: HOUR });
  node.hang();
  await assert.rejects(lease.do("GET", "k"), Uncertain);
  await eventually(() => lease.do("GET", "k").catch((error) => error instanceof Unavailable));
});
