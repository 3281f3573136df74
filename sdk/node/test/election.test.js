import assert from "node:assert/strict";
import { test } from "node:test";
import { LockLost, NotAcquired } from "latchkey";
import { aborted, connect, HOUR, queued, relay, unique } from "./support.js";

test("candidates lead in turn, and an observer follows them", async (t) => {
  const [client, name, stop] = [connect(t), unique(), new AbortController()];
  const election = client.election(name);
  const observer = election.observe({ signal: stop.signal });
  const observed = async () => (await observer.next()).value;
  assert.equal(await observed(), null);

  const a = await election.campaign("a");
  assert.deepEqual(await observed(), { value: "a", token: a.token });
  await assert.rejects(election.campaign("c", { wait: 0 }), NotAcquired);
  const campaign = election.campaign("b", { ttl: HOUR });
  await queued(client, name, 1);
  await a.resign();
  const b = await campaign;
  assert.deepEqual(await observed(), { value: "b", token: b.token });
  assert.deepEqual(await election.leader(), { value: "b", token: b.token });

  await client.break(name);
  assert.ok((await aborted(b.signal)) instanceof LockLost);
  assert.equal(await observed(), null);
  const last = observer.next();
  stop.abort();
  assert.equal((await last).done, true);
});

test("an observer waits out an outage", async (t) => {
  let refusals = 0;
  const node = await relay(t, (request) =>
    request.includes("LOCK.INFO") && refusals++ < 15 ? "-TRYAGAIN later" : undefined,
  );
  const observer = connect(t, { addrs: [node.addr], timeout: 1500 })
    .election(unique())
    .observe();
  assert.deepEqual(await observer.next(), { value: null, done: false });
});
