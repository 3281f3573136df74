import { within } from "./abort.js";
import { now } from "./clock.js";
import type { Cluster } from "./cluster.js";
import { LockLost, Unavailable } from "./errors.js";
import { Place } from "./queue.js";
import { Request } from "./request.js";

/** Locks that are held, and have yet to be kept by a lease. */
export interface Grant {
  request: Request;
  token: number;
  /** The locks are held for the TTL from this time. */
  began: number;
}

/** Waits its turn for the locks of a request. If it rejects, it has left no place or grant behind. */
export function acquire(cluster: Cluster, first: Request): Promise<Grant> {
  const { names, options, ttl } = first;
  const waitEnd = now() + (options.wait ?? Infinity);
  return within([options.signal, cluster.closed], async (signal) => {
    await cluster.connect(signal);
    // A withdrawal may have failed, or may yet arrive. Under a new owner or hold,
    // the next try neither meets what it has left nor is released by it.
    for (let request = first; ; request = new Request(names, options)) {
      const place = new Place(cluster, request);
      try {
        return await confirm(cluster, { request, ...(await place.wait(waitEnd, signal)) }, signal);
      } catch (error) {
        await place.withdraw();
        signal.throwIfAborted();
        if (!(error instanceof LockLost)) throw error;
      } finally {
        place.close();
      }
      if (now() > waitEnd + cluster.timeout) throw new Unavailable(`no node is available within a lease of ${ttl} ms`);
    }
  });
}

/** Throws `LockLost` if a grant ended before it could be handed over. */
async function confirm(cluster: Cluster, { request, token, began }: Grant, signal: AbortSignal): Promise<Grant> {
  // All that is known of the lease is that it began after the call did.
  if (now() - began > request.renewEvery) began = await request.renew(cluster, token, signal);
  if (now() - began >= request.trusted) throw request.ended();
  signal.throwIfAborted();
  return { request, token, began };
}
