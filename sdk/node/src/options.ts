import type { ConnectionOptions } from "node:tls";
import * as check from "./check.js";

/** How to reach a cluster. Times are in milliseconds. */
export interface ClientOptions {
  /**
   * The nodes, each as HOST:PORT or as a URL such as `rediss://user:password@host:6379/0`, in an array
   * or with commas between. Name them all: the client moves only among these, and starts with the first.
   * Of shards, some nodes are enough. The client finds the others, and uses the first address's login and TLS.
   */
  addrs: readonly string[] | string;
  /** For each address that has none of its own. */
  username?: string | undefined;
  /** For each address that has none of its own. */
  password?: string | undefined;
  /**
   * TLS for every address but a `redis://` URL: `true`, or options for `tls.connect` such as `ca`.
   * Without it only a `rediss://` URL has TLS.
   */
  tls?: boolean | ConnectionOptions | undefined;
  /**
   * The `raft_cluster_id` that every node must have. By default it is that of the first node to answer.
   * For shards, give their `raft_deployment_id`.
   */
  clusterId?: string | undefined;
  /** How long a call goes on trying nodes, 10 s by default. Time in a lock's queue does not count. */
  timeout?: number | undefined;
}

/** How to take a lock. Times are in milliseconds. */
export interface LockOptions {
  /**
   * The length of the lease, 10 s by default, which is how long the lock stays taken after its holder dies.
   * The holder outlasts an outage, or a blocked event loop, of about half of it.
   */
  ttl?: number | undefined;
  /** Makes the lease last at least this long from the grant, even if the holder dies. `unlock` still ends it. */
  firstTtl?: number | undefined;
  /** The longest time in the queue. With 0 the call tries once, and by default it waits for ever. */
  wait?: number | undefined;
  /** Cancels the wait. It has no effect on the lease. */
  signal?: AbortSignal | undefined;
  /** Asks for a read lock, which excludes only holders that are not shared. */
  shared?: boolean | undefined;
  /** Makes the lock a semaphore of this many holders. All must give the same number. */
  limit?: number | undefined;
  /** Shown with the holder or the waiter to whoever looks at the lock. */
  note?: string | undefined;
  /**
   * Makes the lock re-entrant. The leases of one owner share one grant, which ends when all are unlocked.
   * An owner has one place in a queue, so it must not wait for a lock twice at once.
   */
  owner?: string | undefined;
  /** Learns of a break at once, and not at the next renewal. It takes a connection while the lease lasts. */
  watchBreaks?: boolean | undefined;
}

/** Leaves time for a write to reach a majority's disks, and catches most times that were given in seconds. */
const SHORTEST = 100;

export const CLIENT_RULES: Record<keyof ClientOptions, check.Check> = {
  addrs: () => undefined, // left to parseAddresses
  username: check.isString,
  password: (value) => {
    if (typeof value !== "string") throw new TypeError("password is of the wrong type: expected a string");
  },
  tls: check.is("true, or options for tls.connect", (value) => typeof value === "boolean" || check.isObject(value)),
  clusterId: check.isName,
  timeout: check.isMillis(SHORTEST, Infinity),
};

export const LOCK_RULES: Record<keyof LockOptions, check.Check> = {
  ttl: check.isMillis(SHORTEST, check.LONGEST),
  firstTtl: check.isMillis(0, check.LONGEST),
  wait: check.isMillis(0, Infinity),
  signal: check.isSignal,
  shared: check.isBoolean,
  limit: check.isCount,
  note: check.isString,
  owner: check.isName,
  watchBreaks: check.isBoolean,
};
