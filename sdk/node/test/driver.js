// The Node client's driver for the scenes of test/sdk, whose doc.go defines the protocol.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Client } from "latchkey";

let client;
const leases = new Map();

function write(message) {
  console.log(JSON.stringify(message));
}

function keep(id, lease) {
  leases.set(id, lease);
  lease.signal.addEventListener("abort", () => write({ id, event: "lost" }));
  return lease.token;
}

const operations = {
  connect({ addrs, timeout, password, ca }) {
    client = new Client({ addrs, timeout, password, tls: ca ? { ca: readFileSync(ca) } : false });
    return client.connect();
  },
  async lock({ id, names, ttl, wait, shared, limit, note, owner, watch }) {
    return keep(id, await client.lock(names, { ttl, wait, shared, limit, note, owner, watchBreaks: watch }));
  },
  held: ({ lease }) => !leases.get(lease).signal.aborted,
  do: ({ lease, command }) => leases.get(lease).do(...command),
  transaction: ({ lease, commands }) => leases.get(lease).transaction(commands),
  attach: ({ lease, keys }) => leases.get(lease).attach(...keys),
  put: ({ lease, key, value }) => leases.get(lease).put(key, value),
  unlock: ({ lease }) => leases.get(lease).unlock(),
  campaign: async ({ id, name, ttl, value }) => keep(id, await client.election(name).campaign(value, { ttl })),
  resign: ({ lease }) => leases.get(lease).resign(),
  leader: ({ name }) => client.election(name).leader(),
  async observe({ id, name }) {
    for await (const value of client.election(name).observe()) write({ id, event: "leader", value });
  },
  names: ({ name }) => client.names(name),
  async history({ name, since, count }) {
    const events = await client.history({ pattern: name, since: since && new Date(since), count });
    return events.map((event) => ({ ...event, time: event.time.getTime() }));
  },
};

async function serve(request) {
  try {
    write({ id: request.id, value: await operations[request.op](request) });
  } catch (error) {
    write({ id: request.id, error: error.name, message: error.message });
  }
}

for await (const line of createInterface({ input: process.stdin })) serve(JSON.parse(line));
await client?.close();
