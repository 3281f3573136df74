import assert from "node:assert/strict";
import { test } from "node:test";
import { Fenced, LockLost, Uncertain } from "latchkey";
import { ADDR, connect, first, HOUR, plain, relay, unique } from "./support.js";

const BYTES = Buffer.from([0, 255, 13, 10, 128]);
const NOT_APPLIED = "-TRYAGAIN this node is stopping, and the command was not applied";

/** Returns a lease, and a name that serves for its lock and for a key. */
async function hold(t, addrs = [ADDR]) {
  const [client, key] = [connect(t, { addrs }), unique()];
  return { client, key, lease: await client.lock(key, { ttl: HOUR }), redis: plain(t) };
}

test("replies are shaped as ioredis shapes them", async (t) => {
  const { lease, key, redis } = await hold(t);
  assert.equal(await lease.do("HSET", key, { a: 1, text: "né" }), 2);
  await lease.do("hset", key, new Map([["__proto__", BYTES]]));
  await lease.do("ZADD", `${key}z`, [1.5, "a", 2n, "b"]);
  await lease.do("XADD", `${key}x`, "1-1", "f", "v");
  const commands = [
    ["HGETALL", key],
    ["HGETALL", "absent"],
    ["HMGET", key, "text", "absent"],
    ["HLEN", key],
    ["TYPE", key],
    ["ZRANGE", `${key}z`, 0, -1, "WITHSCORES"],
    ["ZSCORE", `${key}z`, "a"],
    ["XRANGE", `${key}x`, "-", "+"],
  ];
  for (const suffix of ["", "Buffer"]) {
    const expected = await Promise.all(commands.map(([name, ...args]) => redis[name.toLowerCase() + suffix](...args)));
    assert.deepEqual(await Promise.all(commands.map((command) => lease[`do${suffix}`](...command))), expected);
    assert.deepEqual(await lease[`transaction${suffix}`](commands), expected);
  }
  assert.deepEqual(await lease.doBuffer("HGET", key, "__proto__"), BYTES);
});

test("an error reply is ioredis's, and costs no lease", async (t) => {
  const { lease, key } = await hold(t);
  await lease.do("SET", key, "text");
  await assert.rejects(lease.do("INCR", key), { name: "ReplyError", message: /not an integer/ });
  await assert.rejects(lease.do("EVAL", "return redis.error_reply('FENCED token 1 ')", 0), { name: "ReplyError" });
  await assert.rejects(lease.transaction([["DEL", key], ["GET"]]), /wrong number of arguments for 'get'/);
  await assert.rejects(
    lease.transaction([
      ["INCR", key],
      ["APPEND", key, "!"],
    ]),
    /not an integer/,
  );
  assert.deepEqual(await lease.transaction([["GET", key]]), ["text!"]);
  assert.deepEqual(await lease.transaction([]), []);
  await lease.unlock();
});

const WRITES = {
  do: (lease, key) => lease.do("INCR", key),
  transaction: (lease, key) => lease.transaction([["INCR", key]]),
  put: (lease, key) => lease.put(key, 1),
  attach: (lease, key) => lease.attach(key),
};

for (const [method, write] of Object.entries(WRITES)) {
  test(`${method} is fenced after a break, and ends the lease`, async (t) => {
    const { client, lease, key, redis } = await hold(t);
    await client.break(key);
    await assert.rejects(write(lease, key), Fenced);
    assert.ok(lease.signal.reason instanceof LockLost);
    assert.equal(await redis.get(key), null);
    await client.withLock(key, (next) => next.transaction([["INCR", key]]));
  });
}

test("a transaction is fenced by a break that comes just before its EXEC", async (t) => {
  const node = await relay(
    t,
    first("MULTI", () => connect(t).break(key)),
  );
  const { lease, key, redis } = await hold(t, [node.addr]);
  await assert.rejects(lease.transaction([["INCR", key]]), Fenced);
  assert.equal(await redis.get(key), null);
});

for (const refused of ["LOCK.WATCH", "MULTI"]) {
  test(`nothing of a transaction runs if ${refused} is refused`, async (t) => {
    const { lease, key, redis } = await hold(t, [(await relay(t, first(refused, "-NOPERM no"))).addr]);
    await assert.rejects(lease.transaction([["INCR", key]]), /NOPERM/);
    assert.equal(await redis.get(key), null);
  });
}

test("attached keys end with the grant", async (t) => {
  const { lease, key, redis } = await hold(t);
  await redis.set(`${key}1`, "v");
  assert.equal(await lease.attach(`${key}1`, "absent"), 1);
  await lease.put(`${key}2`, BYTES);
  assert.deepEqual(await redis.getBuffer(`${key}2`), BYTES);
  await lease.unlock();
  assert.equal(await redis.exists(`${key}1`, `${key}2`), 0);
});

test("a command whose reply is lost is Uncertain, and is not sent again", async (t) => {
  const { lease, key, redis } = await hold(t, [(await relay(t, first("INCR", "drop reply"))).addr, ADDR]);
  await assert.rejects(lease.do("INCR", key), Uncertain);
  assert.equal(await lease.do("INCR", key), 2);
  assert.equal(await redis.get(key), "2");
});

test("a transaction whose reply is lost is Uncertain, unless it had not begun", async (t) => {
  const [watch, exec] = [first("LOCK.WATCH", "drop reply"), first("EXEC", "drop reply")];
  const { lease, key } = await hold(t, [(await relay(t, (request) => watch(request) ?? exec(request))).addr]);
  await assert.rejects(lease.transaction([["INCR", key]]), Uncertain);
  assert.equal(exec("EXEC"), undefined, "the transaction did not go on to its EXEC");
  assert.ok((await lease.do("INCR", key)) <= 2);
});

test("put, attach and unlock are repeated when their replies are lost", async (t) => {
  const fates = ["EXEC", "other", "LOCK.RELEASE"].map((text) => first(text, "drop reply"));
  const node = await relay(t, (request) => fates.map((fate) => fate(request)).find(Boolean));
  const { lease, key, redis } = await hold(t, [node.addr]);
  await lease.put(key, "v");
  assert.equal(await lease.attach(key, "other"), 1);
  await lease.unlock();
  assert.equal(await redis.get(key), null);
});

test("a node's TRYAGAIN is tried again, but not its UNCERTAIN or a script's TRYAGAIN", async (t) => {
  const [tryAgain, uncertain] = [first("INCR", NOT_APPLIED), first("DECR", "-UNCERTAIN perhaps")];
  const { lease, key } = await hold(t, [(await relay(t, (request) => tryAgain(request) ?? uncertain(request))).addr]);
  assert.equal(await lease.do("INCR", key), 1);
  await assert.rejects(lease.do("DECR", key), Uncertain);
  const script = ["EVAL", "redis.call('INCR', KEYS[1]) return redis.error_reply('TRYAGAIN low stock')", 1, key];
  await assert.rejects(lease.do(...script), /low stock/);
  await assert.rejects(lease.transaction([script]), /low stock/);
  assert.equal(await lease.do("GET", key), "3");
});

test("a burst of commands takes few connections", async (t) => {
  const node = await relay(t);
  const { lease, key } = await hold(t, [node.addr]);
  const replies = await Promise.all(Array.from({ length: 500 }, () => lease.do("INCR", key)));
  assert.equal(new Set(replies).size, 500);
  assert.ok(node.connections() < 50, `${node.connections()} connections`);
});
