// What the tests share. test/sdk/node_test.go starts the nodes, and names them in the environment.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { Client } from "latchkey";

/** Bounds every wait. Only a hang should reach it. */
export const PATIENCE = 60_000;
export const HOUR = 3_600_000;

export const ADDR = process.env.TEST_ADDR;
assert.ok(ADDR, "run these tests with: LATCHKEY_LONG_TESTS=1 go test ./test/sdk -run TestLongTheNodePackage");

/** A cluster of its own, with TLS and a password. */
export const SECURE = {
  addr: process.env.TEST_SECURE_ADDR,
  ca: process.env.TEST_CA,
  password: process.env.TEST_PASSWORD,
};

export const unique = randomUUID;

export function connect(t, options = {}) {
  const client = new Client({ addrs: [ADDR], timeout: PATIENCE, ...options });
  t.after(() => client.close());
  return client;
}

/** Returns a plain ioredis client, to look at the data with. */
export function plain(t, url = ADDR) {
  const redis = new Redis(url);
  t.after(() => redis.disconnect());
  return redis;
}

export async function eventually(check) {
  const deadline = Date.now() + PATIENCE;
  while (!(await check())) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${check}`);
    await sleep(10);
  }
}

export async function aborted(signal) {
  if (!signal.aborted) await once(signal, "abort");
  return signal.reason;
}

/** Returns the notes of a lock's waiters. */
export async function waiters(client, name) {
  return (await client.info(name))?.waiters.map((waiter) => waiter.note) ?? [];
}

export async function queued(client, name, count) {
  await eventually(async () => (await waiters(client, name)).length === count);
}

/** Holds up the event loop. */
export function block(duration) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, duration);
}

/**
 * Stands for one more node of the cluster, which a test can make fail. `onRequest` sees what a client sends,
 * and may return "drop reply" to hang up once the node has answered, a promise to hold it back for, or a reply in its place.
 */
export async function relay(t, onRequest = () => undefined) {
  const sockets = new Set();
  let isHung = false;
  const server = net.createServer({ noDelay: true }, (client) => {
    const { hostname, port } = new URL(`redis://${ADDR}`);
    const node = net.connect({ host: hostname, port, noDelay: true });
    let dropsReply = false;
    let forwarded = Promise.resolve();
    for (const socket of [client, node]) {
      sockets.add(socket);
      socket.on("error", () => undefined).on("close", () => sockets.delete(socket));
    }
    client.on("data", (data) => {
      if (isHung) return;
      const fate = onRequest(data.toString());
      dropsReply ||= fate === "drop reply";
      if (typeof fate === "string" && !dropsReply) return client.write(`${fate}\r\n`);
      forwarded = Promise.all([forwarded, fate]).then(() => node.write(data));
    });
    client.on("close", () => isHung || forwarded.then(() => node.end()));
    node.on("data", (data) => isHung || (dropsReply ? client.destroy() : client.write(data)));
    node.on("close", () => isHung || client.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const kill = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  t.after(kill);
  return {
    addr: `127.0.0.1:${server.address().port}`,
    kill,
    hang: () => (isHung = true),
    connections: () => sockets.size / 2,
  };
}

/** Returns an `onRequest` that gives a fate, or what a function returns, to the first request with some text. */
export function first(text, fate) {
  let isDone = false;
  return (request) => {
    if (isDone || !request.includes(text)) return undefined;
    isDone = true;
    return typeof fate === "function" ? fate() : fate;
  };
}
