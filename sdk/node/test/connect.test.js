import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { ADDR, connect, eventually, first, HOUR, PATIENCE, plain, relay, SECURE, unique } from "./support.js";

const tls = { ca: readFileSync(SECURE.ca) };
const secureUrl = `rediss://:${encodeURIComponent(SECURE.password)}@${SECURE.addr}`;
const unavailable = (message) => ({ name: "Unavailable", message });
const use = (client) => client.withLock(unique(), (lease) => lease.do("EXISTS", "k"));
const bulk = (text) => `$${text.length}\r\n${text}`;

test("TLS and a password, as options or in a URL", async (t) => {
  await use(connect(t, { addrs: [SECURE.addr], password: SECURE.password, tls }));
  await use(connect(t, { addrs: [secureUrl], tls }));
});

test("a first call says at once why no node will do", async (t) => {
  const refusals = [
    [{ addrs: [SECURE.addr], password: "wrong", tls }, /WRONGPASS/],
    [{ addrs: [SECURE.addr], tls }, /NOAUTH/],
    [{ addrs: [SECURE.addr] }, /needs TLS/],
    [{ addrs: [secureUrl] }, /certificate/],
    [{ addrs: [`redis://${ADDR}/99`] }, /DB index/],
    [{ clusterId: "another" }, /not to another/],
    [{ addrs: [(await relay(t, first("INFO", bulk("# Server")))).addr] }, /not a member of a Latchkey cluster/],
  ];
  for (const [options, message] of refusals) {
    await assert.rejects(connect(t, { ...options, timeout: Infinity }).lock("any"), unavailable(message));
  }
});

test("a first call waits for a cluster that is being founded, or has no leader to check a login", async (t) => {
  await connect(t, { addrs: [(await relay(t, first("INFO", bulk("raft_cluster_id:\r\n")))).addr] }).connect();
  await connect(t, { addrs: [(await relay(t, first("AUTH", "-TRYAGAIN later"))).addr], password: "any" }).connect();
});

test("a user needs only the documented rights", async (t) => {
  const [user, password] = [unique(), "p@ss, /word"];
  const rights = ["+ping", "+info", "+@lock", "~shop:*"];
  await plain(t).acl("SETUSER", user, "on", `>${password}`, ...rights);
  for (const options of [
    { username: user, password },
    { addrs: `redis://${user}:${encodeURIComponent(password)}@${ADDR}` },
  ]) {
    const client = connect(t, options);
    await client.withLock(`shop:${user}`, { watchBreaks: true }, () => assert.rejects(client.lock("bank"), /NOPERM/));
  }
  await plain(t).acl("SETUSER", user, "+multi", "+exec", "+set", "+lock.attach");
  await connect(t, { username: user, password }).withLock(`shop:${user}`, (lease) => lease.put(`shop:${user}`, "v"));
});

test("a URL chooses the database, and spaces round addresses mean nothing", async (t) => {
  const [url, key] = [`redis://${ADDR}/3`, unique()];
  await connect(t, { addrs: ` ${url} , ${url}\n` }).withLock(key, (lease) => lease.do("SET", key, "v"));
  assert.deepEqual([await plain(t, url).get(key), await plain(t).get(key)], ["v", null]);
});

test("a node of another cluster is refused", async (t) => {
  let isFirst = true;
  const node = await relay(t, () => (isFirst ? undefined : "-TRYAGAIN later"));
  const other = await relay(t, () => (isFirst ? "-TRYAGAIN later" : bulk("raft_cluster_id:b")));
  const client = connect(t, { addrs: [node.addr, other.addr], timeout: 1500 });
  await client.connect();
  isFirst = false;
  await assert.rejects(client.lock("any", { wait: 0 }), unavailable(/belongs to cluster b, not to/));

  const clusterId = /raft_cluster_id:(\S+)/.exec(await plain(t).info("raft"))[1];
  const name = unique();
  await connect(t, { addrs: [secureUrl, `redis://${ADDR}`], tls, clusterId }).lock(name);
  assert.notEqual(await connect(t).info(name), null);
});

/** Runs a program, which must end by itself and print nothing. `meanwhile` is given its process. */
async function runQuietly(program, meanwhile = () => undefined) {
  const source = `import { Client } from "latchkey"; ${program}`;
  const options = { cwd: new URL(".", import.meta.url), timeout: PATIENCE };
  const running = promisify(execFile)(process.execPath, ["--input-type=module", "-e", source], options);
  const [output] = await Promise.all([running, meanwhile(running.child)]);
  assert.deepEqual(output, { stdout: "", stderr: "" });
}

test("Ctrl-C gives back a grant that is on its way, in a program that aborts on it", async (t) => {
  const client = connect(t);
  const node = await relay(t, (request) => (request.includes("LOCK.ACQUIRE") ? "drop reply" : undefined));
  // The client gives its tidying up a second, which a loaded machine may overrun.
  await eventually(async () => {
    const name = unique();
    const program = `
      const stop = new AbortController();
      process.once("SIGINT", () => stop.abort());
      const client = new Client({ addrs: "${node.addr}", timeout: ${PATIENCE} });
      await client.lock("${name}", { ttl: ${HOUR}, signal: stop.signal }).catch(() => undefined);
    `;
    await runQuietly(program, async (child) => {
      await eventually(() => client.info(name));
      child.kill("SIGINT");
    });
    return (await client.info(name)) === null;
  });
});

test("after close the process ends, with no warning of long times, many listeners or bad nodes", async (t) => {
  const [dead, hung] = [await relay(t), await relay(t)];
  dead.kill();
  hung.hang();
  await runQuietly(`
    const client = new Client({ addrs: "${dead.addr},${hung.addr},${ADDR}", password: "unneeded", timeout: Infinity });
    const [name, year, { signal }] = ["${unique()}", ${365 * 24 * HOUR}, new AbortController()];
    const lease = await client.lock(name, { ttl: year, watchBreaks: true });
    await Promise.all(Array.from({ length: 20 }, () => lease.do("GET", name)));
    const waits = Array.from({ length: 20 }, (_, i) => client.lock(name, { wait: i * year + year, signal }));
    const observer = client.election(name).observe();
    await observer.next();
    const stuck = new Client({ addrs: "${hung.addr}", timeout: Infinity });
    const ended = Promise.allSettled([...waits, observer.next(), stuck.connect()]);
    while ((await client.info(name)).waiters.length < 20);
    await Promise.all([client.close(), stuck.close(), ended]);
  `);
});

test("a client that holds nothing does not keep the process alive", async () => {
  await runQuietly(`
    await new Client({ addrs: "${ADDR}" }).withLock("${unique()}", { watchBreaks: true }, () => {});
    setTimeout(() => console.log(process.getActiveResourcesInfo()), 4000).unref();
  `);
});
