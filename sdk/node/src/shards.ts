import { onAbort } from "./abort.js";
import { now } from "./clock.js";
import type { Cluster } from "./cluster.js";
import type { Words } from "./connection.js";
import { exchangeOf } from "./node.js";
import type { Group, Listing } from "./topology.js";

/** A client of shards asks for their map this often, so that it knows of the new ones before the old ones are stopped. */
const MAP_EVERY = 10_000;

/** When calls fail it asks sooner, but about this far apart. */
const MAP_PAUSE = 250;

/** Runs from when the cluster is found to be a shard, and keeps no process alive. Resolves after its first try. */
export function keepMap(cluster: Cluster): Promise<void> {
  const { topology } = cluster;
  let due: number | undefined; // none while a call is under way
  const refresh = async () => {
    due = undefined;
    topology.isStale = false;
    await fetchMap(cluster).catch(() => topology.forgetDoubted());
    due = now() + MAP_EVERY;
  };
  const timer = setInterval(() => {
    if (due !== undefined && (topology.isStale || now() >= due)) void refresh();
  }, MAP_PAUSE).unref();
  onAbort(cluster.closed, () => clearInterval(timer));
  return refresh();
}

/** Returns the shards. */
async function fetchMap(cluster: Cluster): Promise<Group[]> {
  const { topology } = cluster;
  const { reply } = await cluster.retry(exchangeOf(["CLUSTER", "SHARDS"], topology.mapSources()));
  const listings = (reply as unknown[][]).map(listingOf);
  // There is none until the first shard has described itself.
  return listings.length > 0 ? topology.adopt(listings) : [topology.all];
}

function listingOf(flat: unknown[]): Listing {
  const { slots, nodes } = fieldsOf(flat) as { slots: number[]; nodes: unknown[][] };
  return {
    members: nodes.map(fieldsOf).map(({ endpoint, port }) => ({ host: endpoint as string, port: port as number })),
    slots: pairsOf(slots),
  };
}

function fieldsOf(flat: unknown[]): Record<string, unknown> {
  return Object.fromEntries(pairsOf(flat)) as Record<string, unknown>;
}

function pairsOf<T>(flat: T[]): [T, T][] {
  return Array.from({ length: flat.length / 2 }, (_, i) => flat.slice(2 * i, 2 * i + 2) as [T, T]);
}

/** Sends one shard a command that names no lock, and returns the reply. */
export type Ask = (words: Words) => Promise<unknown>;

/** Joins what each shard has. */
export async function gather<T>(cluster: Cluster, read: (ask: Ask) => Promise<T[]>): Promise<T[]> {
  // No MOVED would show that such a command has covered only one shard.
  const readFrom = (group: Group) =>
    read(async (words) => (await cluster.retry({ ...exchangeOf(words, group), identifies: true })).reply);
  if (!cluster.isSharded()) {
    const found = await readFrom(cluster.topology.all);
    if (!cluster.isSharded()) return found;
  }
  const parts: T[][] = [];
  for (const shard of await fetchMap(cluster)) parts.push(await readFrom(shard));
  return parts.flat();
}
