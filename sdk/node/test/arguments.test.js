import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "latchkey";
import { ADDR, connect, plain, unique } from "./support.js";

test("wrong options of a client say what is expected, and never the password", () => {
  const badAddresses = [
    ...["", "db1", "db1:0", "db1:70000", "db1:1,db2:2", "db 1:1", "secret@db1:1", "http://db1:1", 6379],
    ...["redis://:secret%@db1", "redis://:secret/x@db1", "redis://:1#secret@db1", "redis://:secret@db1/x"],
    ...["redis://:secret@db1?family=6", "redis://"],
  ];
  const cases = [
    [undefined, /expected an object with any of addrs/],
    ["redis://:secret@db1", /expected an object/],
    [{}, /at least one HOST:PORT/],
    [{ addrs: [] }, /at least one HOST:PORT/],
    [{ host: "db1" }, /no option 'host': expected any of addrs/],
    [{ addrs: "redis://:1,secret@db1" }, /address 1: expected/],
    [{ addrs: ["redis://:secret@db1/1", "db2:1"] }, /databases 1 and 0/],
    [{ addrs: ADDR, timeout: 5 }, /timeout is 5: expected a number of milliseconds/],
    [{ addrs: ADDR, password: Buffer.from("secret") }, /expected a string/],
    [{ addrs: ADDR, tls: "yes" }, /tls is 'yes'/],
    ...badAddresses.map((addr) => [{ addrs: [addr] }, /address 1.*: expected HOST:PORT/]),
  ];
  for (const [options, message] of cases) {
    assert.throws(
      () => new Client(options),
      (error) => message.test(error.message) && !error.message.includes("secret"),
      JSON.stringify(options),
    );
  }
  new Client({ addrs: ["[::1]:7001", "REDIS://db1", "rediss://ann:a%2Cb@db_2:1/"], password: undefined });
});

test("wrong arguments of a lock say what is expected, and change nothing", async (t) => {
  const [client, name] = [connect(t), unique()];
  const cases = [
    ...[0, 10, -1, NaN, Infinity, "10s", null].map((ttl) => [
      { ttl },
      /ttl is .*: expected a number of milliseconds, from 100/,
    ]),
    ...[-1, NaN, true].map((wait) => [{ wait }, /wait is .*: expected a number of milliseconds, 0 or more/]),
    ...[0, 1.5].map((limit) => [{ limit }, /limit is .*: expected a whole number/]),
    [{ shared: true, limit: 2 }, /one at most/],
    [{ shared: "false" }, /expected true or false/],
    [{ owner: "" }, /not empty/],
    [{ timeout: 1000 }, /no option 'timeout': expected any of ttl/],
    [{ signal: new AbortController() }, /expected an AbortSignal/],
    [AbortSignal.abort(), /expected an object with/],
    [10_000, /expected an object with/],
  ];
  for (const [options, message] of cases) await assert.rejects(client.lock(name, options), message);
  for (const names of [undefined, "", [], [name, 7]]) await assert.rejects(client.lock(names), TypeError);
  await assert.rejects(client.withLock(name, {}), /expected a function/);
  await assert.rejects(client.election(name).campaign("a", { shared: true }), /no option 'shared'/);
  assert.equal(await client.info(name), null);
});

test("wrong arguments of a lease say what is expected, and change nothing", async (t) => {
  const [client, key] = [connect(t), unique()];
  const lease = await client.lock(key);
  for (const value of [undefined, null, true, { a: 1 }, new Uint8Array(1)]) {
    await assert.rejects(
      lease.do("SET", key, value),
      /argument 2 of SET is .*: expected a string, a Buffer or a number/s,
    );
    await assert.rejects(lease.put(key, value), /the value is/);
  }
  await assert.rejects(lease.do("HSET", key, { a: undefined }), TypeError);
  await assert.rejects(lease.do(), /the name of a command/);
  await assert.rejects(lease.transaction(["INCR", key]), /expected an array such as/);
  await assert.rejects(lease.transaction([["discard"], ["INCR", key]]), /only data commands/);
  await assert.rejects(lease.unlock({ after: -1 }), RangeError);
  await assert.rejects(client.break(key, { token: undefined }), /token is undefined/);
  await assert.rejects(client.break(key, lease.token), TypeError);
  assert.equal(await plain(t).exists(key), 0);
  await lease.unlock();
});
