import { acquire } from "./acquire.js";
import { checkOptions, isCount, isFunction, isName, isString } from "./check.js";
import { Cluster } from "./cluster.js";
import type { Words } from "./connection.js";
import { Election } from "./election.js";
import { LockLost, Unavailable } from "./errors.js";
import { type HistoryOptions, type LockEvent, lockHistory, type LockInfo, lockInfo, lockNames } from "./inspect.js";
import { Lease } from "./lease.js";
import { exchangeOf } from "./node.js";
import { CLIENT_RULES, type ClientOptions, type LockOptions } from "./options.js";
import { Request } from "./request.js";

/** One lock, or several that are taken all at once under one token. */
type Names = string | readonly string[];
type Work<T> = (lease: Lease) => T | PromiseLike<T>;

/**
 * Takes locks on a Latchkey cluster. One client serves a whole process. When the node that it
 * talks to dies, hangs or is cut off, leases stay held and waiters keep their places. So they do
 * when their locks move between shards.
 */
export class Client {
  readonly #cluster: Cluster;

  /** Checks the options. The first call connects. */
  constructor(options: ClientOptions) {
    checkOptions(options, CLIENT_RULES);
    this.#cluster = new Cluster(options);
  }

  /** Resolves once a node has answered. Call it only to learn early of a wrong address or password. */
  connect(): Promise<void> {
    return this.#cluster.connect();
  }

  /** Waits its turn for a lock, and rejects with `NotAcquired` if `wait` runs out. The caller must unlock the lease. */
  async lock(names: Names, options: LockOptions = {}): Promise<Lease> {
    return new Lease(this.#cluster, await acquire(this.#cluster, new Request(names, options)));
  }

  /**
   * Runs `work` under a lock, unlocks it, and returns what `work` did. If the lease was lost meanwhile it
   * rejects with `LockLost`, whose cause is any error of `work`. It cannot stop `work`: see `Lease.signal`.
   */
  withLock<T>(names: Names, work: Work<T>): Promise<T>;
  withLock<T>(names: Names, options: LockOptions, work: Work<T>): Promise<T>;
  async withLock<T>(names: Names, ...rest: [Work<T>] | [LockOptions, Work<T>]): Promise<T> {
    const [options, work] = rest.length === 1 ? [{}, ...rest] : rest;
    isFunction(work, "the last argument");
    const lease = await this.lock(names, options);
    let result: T;
    try {
      result = await work(lease);
    } catch (cause) {
      const failure = await lease.unlock().catch((error: unknown) => error);
      const isLossUntold = failure instanceof LockLost && !(cause instanceof LockLost);
      throw isLossUntold ? new LockLost(failure.message, { cause }) : cause;
    }
    await lease.unlock().catch((error: unknown) => {
      // The work was all done under the lease, which now runs out by itself.
      if (!(error instanceof Unavailable)) throw error;
    });
    return result;
  }

  election(name: string): Election {
    return new Election(this.#cluster, name);
  }

  /** Tells who holds a lock and who waits for it, or gives null if it is free. */
  async info(name: string): Promise<LockInfo | null> {
    isName(name, "the name of a lock");
    return lockInfo(this.#cluster, name);
  }

  /** Returns, sorted, the locks in use that match a glob pattern. */
  async names(pattern = "*"): Promise<string[]> {
    isString(pattern, "the pattern");
    return lockNames(this.#cluster, pattern);
  }

  /** Returns the latest grants and endings, newest first, of the locks that the user may read. */
  history(options: HistoryOptions = {}): Promise<LockEvent[]> {
    return lockHistory(this.#cluster, options);
  }

  /**
   * Ends every grant of a lock, or only that of `token`, and returns how many it ended. The next waiter is granted
   * at once, while the old holders may still be at work. After `Uncertain`, only a call with a token is safe to repeat.
   */
  async break(name: string, options: { token?: number } = {}): Promise<number> {
    isName(name, "the name of a lock");
    checkOptions(options, { token: isCount });
    // A token that is undefined by mistake must not break every grant.
    if ("token" in options) isCount(options.token, "token");
    const words: Words = options.token ? ["LOCK.BREAK", name, "TOKEN", options.token] : ["LOCK.BREAK", name];
    await this.#cluster.connect();
    return (await this.#cluster.once(exchangeOf(words, name))) as number;
  }

  /**
   * Ends all calls and leases with `Closed`, and leaves nothing that keeps the process alive. It releases
   * no lock, since the work under one may not have stopped yet: each runs out by itself.
   */
  close(): Promise<void> {
    this.#cluster.close();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
