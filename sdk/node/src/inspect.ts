import { checkOptions, is, isCount, isString } from "./check.js";
import type { Cluster } from "./cluster.js";
import type { Words } from "./connection.js";
import { type Ask, gather } from "./shards.js";

export type Mode = "exclusive" | "shared" | "semaphore";

/** A lock that is in use. Times are in milliseconds. */
export interface LockInfo {
  mode: Mode;
  /** Null but for a semaphore. */
  limit: number | null;
  /** Oldest first. */
  holders: Holder[];
  /** In the order of the queue. */
  waiters: Waiter[];
}

/** One grant of a lock. */
export interface Holder {
  owner: string;
  token: number;
  /** What is left of the lease. */
  ttl: number;
  /** The time since the grant. */
  held: number;
  /** How many times the owner has entered the lock. */
  holds: number;
  note: string;
}

/** One place in a lock's queue. */
export interface Waiter {
  owner: string;
  mode: Mode;
  waited: number;
  note: string;
}

/** A grant of a lock, or the end of one. */
export interface LockEvent {
  /** By the cluster's clock. */
  time: Date;
  event: "granted" | "released" | "expired" | "broken";
  name: string;
  token: number;
  owner: string;
  note: string;
  /** The user and address of the call that caused it. They are empty for an expiry. */
  user: string;
  address: string;
}

export interface HistoryOptions {
  /** A glob that the lock's name must match. */
  pattern?: string | undefined;
  /** Leaves out earlier events. */
  since?: Date | undefined;
  /** The most events to return, 100 by default. */
  count?: number | undefined;
}

const PAGE_SIZE = 1000;
const DEFAULT_COUNT = 100;

const isDate = is("a Date, from 1970 on", (value) => value instanceof Date && value.getTime() >= 0);

export async function lockInfo(cluster: Cluster, name: string, signal?: AbortSignal): Promise<LockInfo | null> {
  const { reply } = await cluster.call(["LOCK.INFO", name], signal);
  return reply === null ? null : (objectOf(reply as unknown[]) as LockInfo);
}

/** Reads a map, in which each array is a list of more maps. */
function objectOf(flat: unknown[]): object {
  const object: Record<string, unknown> = {};
  for (let i = 0; i < flat.length; i += 2) {
    const value = flat[i + 1];
    object[flat[i] as string] = Array.isArray(value) ? value.map(objectOf) : value;
  }
  return object;
}

export async function lockNames(cluster: Cluster, pattern: string): Promise<string[]> {
  return [...new Set(await gather(cluster, (ask) => scan(ask, pattern)))].sort();
}

async function scan(ask: Ask, pattern: string): Promise<string[]> {
  const pages: string[][] = [];
  let cursor = "0";
  do {
    const [next, page] = (await ask(["LOCK.SCAN", cursor, "MATCH", pattern, "COUNT", PAGE_SIZE])) as [string, string[]];
    pages.push(page);
    cursor = next;
  } while (cursor !== "0");
  return pages.flat();
}

export async function lockHistory(cluster: Cluster, options: HistoryOptions): Promise<LockEvent[]> {
  checkOptions(options, { pattern: isString, since: isDate, count: isCount });
  const words: Words = ["LOCK.HISTORY"];
  if (options.pattern !== undefined) words.push("MATCH", options.pattern);
  if (options.since) words.push("SINCE", options.since.getTime());
  if (options.count) words.push("COUNT", options.count);
  const records = await gather(cluster, (ask) => ask(words) as Promise<unknown[][]>);
  const events = records.map(objectOf) as (Omit<LockEvent, "time"> & { time: number })[];
  if (cluster.isSharded()) events.sort((a, b) => b.time - a.time);
  return events.slice(0, options.count ?? DEFAULT_COUNT).map((event) => ({ ...event, time: new Date(event.time) }));
}
