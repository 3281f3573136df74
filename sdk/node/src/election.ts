import { isDeepStrictEqual } from "node:util";
import { Scope } from "./abort.js";
import { acquire } from "./acquire.js";
import { checkOptions, isName, isSignal, isString } from "./check.js";
import { now } from "./clock.js";
import type { Cluster } from "./cluster.js";
import { Unavailable } from "./errors.js";
import { follow } from "./events.js";
import { lockInfo } from "./inspect.js";
import { Lease } from "./lease.js";
import { LOCK_RULES, type LockOptions } from "./options.js";
import { Request } from "./request.js";
import { Mailbox } from "./wait.js";

/** Bounds how long an observer trusts a node that says nothing. */
const RECHECK_EVERY = 1000;

export interface Leader {
  /** What the leader campaigned with, such as its address. */
  value: string;
  /** Higher for each new leader. */
  token: number;
}

/** The lease of an elected leader, which leads until its signal aborts. */
export class Leadership extends Lease {
  /** Hands over to the candidate that has waited longest. */
  resign(): Promise<void> {
    return this.unlock();
  }
}

/** Chooses one leader among those that campaign under a name. It is an exclusive lock, whose note says who leads. */
export class Election {
  readonly #cluster: Cluster;
  readonly #name: string;

  constructor(cluster: Cluster, name: string) {
    isName(name, "the name of an election");
    this.#cluster = cluster;
    this.#name = name;
  }

  /** Waits until this process leads. */
  async campaign(value: string, options: Pick<LockOptions, "ttl" | "wait" | "signal"> = {}): Promise<Leadership> {
    const { ttl, wait, signal } = LOCK_RULES;
    isString(value, "the value");
    checkOptions(options, { ttl, wait, signal });
    const request = new Request(this.#name, { ...options, note: value, watchBreaks: true });
    return new Leadership(this.#cluster, await acquire(this.#cluster, request));
  }

  /** Returns who leads now, or null if nobody does. */
  leader(): Promise<Leader | null> {
    return this.#leader();
  }

  /**
   * Yields who leads now, and then each change, until the signal aborts or the client is closed.
   * It waits out outages, and may skip a leader that is soon replaced.
   */
  async *observe(options: Pick<LockOptions, "signal"> = {}): AsyncGenerator<Leader | null, void> {
    checkOptions(options, { signal: isSignal });
    const scope = new Scope(options.signal, this.#cluster.closed);
    const { signal } = scope;
    const changes = new Mailbox<"change">();
    try {
      await this.#cluster.connect(signal);
      void follow(this.#cluster, [this.#name], () => changes.put("change"), signal);
      for (let last: Leader | null | undefined; !signal.aborted;) {
        const leader = await this.#leader(signal).catch((error: unknown) => {
          if (error instanceof Unavailable) return undefined;
          throw error;
        });
        if (leader !== undefined && !isDeepStrictEqual(leader, last)) {
          last = leader;
          yield leader;
        }
        await changes.take(now() + RECHECK_EVERY, signal);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      scope.abort();
    }
  }

  async #leader(signal?: AbortSignal): Promise<Leader | null> {
    const holder = (await lockInfo(this.#cluster, this.#name, signal))?.holders[0];
    return holder ? { value: holder.note, token: holder.token } : null;
  }
}
