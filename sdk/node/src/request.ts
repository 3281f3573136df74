import { randomUUID } from "node:crypto";
import { checkOptions, isName, LONGEST } from "./check.js";
import { type Cluster, HEDGE_DELAY } from "./cluster.js";
import type { LockWords, Words } from "./connection.js";
import { LockLost } from "./errors.js";
import { LOCK_RULES, type LockOptions } from "./options.js";

const DEFAULT_TTL = 10_000;

/** What one lease asks for. Each request has an owner or a hold that no other has. */
export class Request {
  /** The lock that guards commands, and then any others. */
  readonly names: [string, ...string[]];
  readonly options: LockOptions;
  readonly ttl: number;
  readonly owner: string;
  readonly hold: string;

  constructor(names: string | readonly string[], options: LockOptions) {
    const [first, ...others] = new Set([names].flat());
    if (first === undefined) throw new TypeError("no lock was named: expected a name, or an array of names");
    for (const name of [first, ...others]) isName(name, "the name of a lock");
    checkOptions(options, LOCK_RULES);
    if (options.shared && options.limit) throw new TypeError("both shared and limit are set: expected one at most");
    this.names = [first, ...others];
    this.options = { ...options };
    this.ttl = Math.floor(options.ttl ?? DEFAULT_TTL);
    this.owner = options.owner ?? randomUUID();
    this.hold = options.owner === undefined ? "" : randomUUID();
  }

  /** Leaves two thirds of a lease in which to find a node that answers. */
  get renewEvery(): number {
    return this.ttl / 3;
  }

  /** How much of a lease is relied on. The rest is for clocks that run apart, and for the holder to stop in. */
  get trusted(): number {
    return this.ttl * 0.9;
  }

  /** Names the locks in a message. */
  get label(): string {
    return `lock ${this.names.map((name) => `'${name}'`).join(", ")}`;
  }

  acquire(wait: number): Words {
    const { firstTtl = 0, note = "", shared, limit } = this.options;
    const words: Words = this.names.length > 1 ? ["LOCK.ACQUIREALL", this.names.length] : ["LOCK.ACQUIRE"];
    words.push(...this.names, this.owner, millis(Math.max(this.ttl, firstTtl)));
    words.push("WAIT", millis(wait), "HOLD", this.hold, "NOTE", note);
    if (shared) words.push("SHARED");
    if (limit) words.push("LIMIT", limit);
    return words;
  }

  release(name: string): LockWords {
    return ["LOCK.RELEASE", name, this.owner, "HOLD", this.hold];
  }

  /** Renews a grant, and returns a time from which each of its locks is held for the TTL. */
  async renew(cluster: Cluster, token: number, signal?: AbortSignal): Promise<number> {
    // This gets past two silent nodes, however short the lease.
    const hedgeDelay = Math.min(HEDGE_DELAY, this.ttl / 10);
    let earliest = Infinity;
    for (const name of this.names) {
      const { reply, began } = await cluster.call(["LOCK.RENEW", name, this.owner, this.ttl], signal, hedgeDelay);
      // Another token is a later grant, to an acquire that was held up on its way.
      if (reply !== token) throw this.ended();
      earliest = Math.min(earliest, began);
    }
    return earliest;
  }

  ended(): LockLost {
    return new LockLost(`${this.label} was lost: it was broken, or its lease ran out`);
  }
}

/** Rounds a time up to what a lock command takes. */
export function millis(duration: number): number {
  return Math.ceil(Math.min(Math.max(duration, 0), LONGEST));
}
