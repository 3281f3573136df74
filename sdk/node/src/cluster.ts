import { unlessAborted, within } from "./abort.js";
import { parseAddresses } from "./address.js";
import { now } from "./clock.js";
import type { Words } from "./connection.js";
import { Closed, isReply, messageOf, Unavailable, Uncertain } from "./errors.js";
import { type Attempt, type Exchange, exchangeOf, Node } from "./node.js";
import type { ClientOptions } from "./options.js";
import { backoff, Mailbox, MAX_BACKOFF, Semaphore, sleep, withTimeout } from "./wait.js";

const DEFAULT_TIMEOUT = 10_000;

/** Lets a waiter get past two silent nodes in the 2 s after which the cluster drops a silent node's waiters. */
export const HEDGE_DELAY = 300;

/** Each command under way has a connection, and a burst must not take those that renewals need. */
const MAX_GUARDED = 32;

/** A node's failure for a moment after its first start, and for as long as another founder is missing. */
const NO_CLUSTER_YET = new Error("it has yet to found or join its cluster");

/** The reply that settled a call. */
export interface Answer {
  reply: unknown;
  /** No later than when the command was sent. */
  began: number;
  /** Another attempt may have taken effect first. */
  wasResent: boolean;
}

/** The latest failure of each node in one call. */
export class Failures extends Map<Node, unknown> {
  unavailable(): Unavailable {
    const reasons = [...this].map(([node, error]) => `${node.address.label}: ${messageOf(error)}`);
    return new Unavailable(`no node is available ${reasons.length > 0 ? `(${reasons.join("; ")})` : "in time"}`);
  }
}

/** The nodes of one cluster, and how a call goes from one to the next. */
export class Cluster {
  readonly timeout: number;
  /** Bounds the guarded commands that are under way. */
  readonly guarded = new Semaphore(MAX_GUARDED);
  readonly #nodes: Node[];
  readonly #life = new AbortController();
  #id: string | undefined;
  /** The index of the node to ask first. */
  #current = 0;
  /** When that node last served a call. */
  #servedAt = -Infinity;
  #hasServed = false;
  #move = new AbortController();
  #firstPing: Promise<unknown> | undefined;
  #probe: Promise<unknown> | undefined;

  constructor(options: ClientOptions) {
    this.#nodes = parseAddresses(options).map((address) => new Node(address, (info) => this.#admit(info)));
    this.#id = options.clusterId;
    this.timeout = options.timeout ?? DEFAULT_TIMEOUT;
  }

  get size(): number {
    return this.#nodes.length;
  }

  /** The node to ask first. */
  get preferred(): Node {
    return this.#node(this.#current);
  }

  /** Aborts when another node becomes the preferred one. */
  get moved(): AbortSignal {
    return this.#move.signal;
  }

  get closed(): AbortSignal {
    return this.#life.signal;
  }

  close(): void {
    this.#life.abort(new Closed("the client is closed"));
    for (const node of this.#nodes) node.closeIdle(Infinity);
  }

  /** Makes sure that some node has answered once, so that a wrong address or password is not waited out. */
  async connect(signal = this.closed): Promise<void> {
    signal.throwIfAborted();
    if (this.#hasServed) return;
    this.#firstPing ??= this.call(["PING"]).finally(() => (this.#firstPing = undefined));
    await unlessAborted(this.#firstPing, signal);
  }

  /** Is `retry` for one plain command. */
  call(words: Words, signal?: AbortSignal, hedgeDelay?: number): Promise<Answer> {
    return this.retry(exchangeOf(words), signal, hedgeDelay);
  }

  /**
   * Sends what is safe to repeat to one node after another, until one answers. A node has `hedgeDelay`
   * before the next is asked as well, but is not given up, since the cluster as a whole may be slow.
   *
   * A client that no node has ever served gives up once all have failed, unless one is still starting.
   */
  retry(exchange: Exchange, signal?: AbortSignal, hedgeDelay = HEDGE_DELAY): Promise<Answer> {
    return within([signal, this.closed], async (race) => {
      const attempts = new Mailbox<Attempt>();
      const failures = new Failures();
      const first = this.#current;
      const deadline = now() + this.timeout;
      let isPatient = this.#hasServed;
      for (let started = 0, failed = 0, next = -Infinity; ;) {
        if (now() >= next) {
          const node = this.#node(first + started);
          void node.attempt(exchange, race).then((attempt) => attempts.put(attempt));
          next = now() + hedgeDelay * 2 ** Math.min(Math.floor((started - failed) / this.size), 8);
          started++;
        }
        const attempt = await attempts.take(Math.min(next, deadline), race);
        if (attempt?.outcome === "replied" || attempt?.outcome === "refused") {
          return { reply: this.#settle(attempt), began: attempt.began, wasResent: started > 1 };
        }
        race.throwIfAborted();
        if (attempt) {
          failures.set(attempt.node, attempt.error);
          failed++;
          next = now() + backoff(failed / this.size);
          isPatient ||= attempt.error === NO_CLUSTER_YET || isReply(attempt.error, "TRYAGAIN");
        }
        if (now() >= deadline || (!isPatient && failures.size === this.size)) throw failures.unavailable();
      }
    });
  }

  /** Sends what is not safe to repeat. It goes on to another node only if it surely was not applied. */
  once(exchange: Exchange, signal = this.closed): Promise<unknown> {
    const deadline = now() + this.timeout;
    return withTimeout(this.timeout, signal, async (bounded) => {
      const failures = new Failures();
      for (let failed = 0; ; failed++) {
        signal.throwIfAborted();
        const attempt = await this.preferred.attempt(exchange, bounded);
        if (attempt.outcome === "replied" || attempt.outcome === "refused") return this.#settle(attempt);
        const { node, error, began } = attempt;
        if (!signal.aborted) this.turnFrom(node);
        if (attempt.outcome === "uncertain") {
          throw new Uncertain(`the outcome is unknown (${node.address.label}: ${messageOf(error)})`, { cause: error });
        }
        failures.set(node, error);
        // The next node will take as long to give up. To cut that try short would turn a sure
        // failure into an unknown outcome.
        const hasTime = !isReply(error) || deadline - now() > now() - began + MAX_BACKOFF;
        if (!hasTime || !(await sleep(backoff(failed / this.size), bounded))) {
          signal.throwIfAborted();
          throw failures.unavailable();
        }
      }
    });
  }

  /**
   * Moves to a node that can reach the leader, unless one has served within `period`, and reports whether
   * the client is on one. A node that is paused or cut off closes no connection, so only a confirmed read
   * finds it out. Callers share the read that is under way.
   */
  async probe(name: string, period: number): Promise<boolean> {
    const isServed = () => now() - this.#servedAt < period;
    if (isServed()) return true;
    await (this.#probe ??= this.call(["LOCK.CHECK", name, 0])
      .catch(() => undefined) // even an error reply shows a node that serves
      .finally(() => (this.#probe = undefined)));
    return isServed();
  }

  /** Leaves a node that has failed, unless another call already has. */
  turnFrom(node: Node): void {
    if (node !== this.preferred) return;
    this.#moveTo((this.#current + 1) % this.size);
    this.#servedAt = -Infinity;
  }

  /** Stays with a node that has answered, and returns its reply or throws its error. */
  #settle(attempt: Attempt): unknown {
    this.#moveTo(this.#nodes.indexOf(attempt.node));
    this.#servedAt = now();
    this.#hasServed = true;
    if (attempt.outcome !== "replied") throw attempt.error;
    return attempt.reply;
  }

  #moveTo(index: number): void {
    if (index === this.#current) return;
    const move = this.#move;
    this.#current = index;
    this.#move = new AbortController();
    move.abort();
  }

  #node(index: number): Node {
    // eslint-disable-next-line @typescript-eslint/no-non-null-assertion -- there is at least one node
    return this.#nodes[index % this.size]!;
  }

  /** Checks that a node is of this cluster. A lock that is taken on another one excludes nobody. */
  #admit(info: string): void {
    const id = /^raft_cluster_id:(\S*)/m.exec(info)?.[1];
    if (id === undefined) throw new Error("it is not a member of a Latchkey cluster");
    if (id === "") throw NO_CLUSTER_YET;
    this.#id ??= id;
    if (id !== this.#id) throw new Error(`it belongs to cluster ${id}, not to ${this.#id}`);
  }
}
