import { unlessAborted, within } from "./abort.js";
import { parseAddresses } from "./address.js";
import { now } from "./clock.js";
import type { LockWords } from "./connection.js";
import { Closed, isReply, messageOf, Unavailable, Uncertain } from "./errors.js";
import { type Attempt, type Exchange, exchangeOf, type Gate, Node } from "./node.js";
import type { ClientOptions } from "./options.js";
import { Route } from "./route.js";
import { keepMap } from "./shards.js";
import { Topology } from "./topology.js";
import { backoff, Mailbox, MAX_BACKOFF, sleep, withTimeout } from "./wait.js";

const DEFAULT_TIMEOUT = 10_000;

/** Lets a waiter get past two silent nodes in the 2 s after which the cluster drops a silent node's waiters. */
export const HEDGE_DELAY = 300;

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

/** The nodes of one cluster or of its shards, and how a call goes from one to the next. */
export class Cluster implements Gate {
  readonly timeout: number;
  readonly topology: Topology;
  readonly #life = new AbortController();
  #id: string | undefined;
  /** There is none until the cluster is found to be a shard. */
  #deploymentId: string | undefined;
  #hasServed = false;
  #firstPing: Promise<unknown> | undefined;
  #firstMap: Promise<void> | undefined;

  constructor(options: ClientOptions) {
    this.topology = new Topology(parseAddresses(options), (address) => new Node(address, this));
    this.#id = options.clusterId;
    this.timeout = options.timeout ?? DEFAULT_TIMEOUT;
  }

  route(to: Exchange["to"]): Route {
    return new Route(this.topology, to);
  }

  get closed(): AbortSignal {
    return this.#life.signal;
  }

  close(): void {
    this.#life.abort(new Closed("the client is closed"));
    this.topology.close();
  }

  /** Makes sure that some node has answered once, so that a wrong address or password is not waited out. */
  async connect(signal = this.closed): Promise<void> {
    signal.throwIfAborted();
    if (this.#hasServed) return;
    this.#firstPing ??= this.retry(exchangeOf(["PING"], this.topology.all))
      .then(() => this.#firstMap)
      .finally(() => (this.#firstPing = undefined));
    await unlessAborted(this.#firstPing, signal);
  }

  /** Is `retry` for one plain command on a lock. */
  call(words: LockWords, signal?: AbortSignal, hedgeDelay?: number): Promise<Answer> {
    return this.retry(exchangeOf(words, words[1]), signal, hedgeDelay);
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
      const route = this.route(exchange.to);
      const asked = new Map<Node, number>();
      const timesAsked = (node: Node) => asked.get(node) ?? 0;
      let latest: Node | undefined;
      const deadline = now() + this.timeout;
      let isPatient = this.#hasServed;
      for (let started = 0, failed = 0, redirected = 0, next = -Infinity; ;) {
        if (now() >= next) {
          if (latest) route.doubt(latest);
          latest = route.group.inOrder.reduce((least, node) => (timesAsked(node) < timesAsked(least) ? node : least));
          asked.set(latest, timesAsked(latest) + 1);
          void latest.attempt(exchange, race).then((attempt) => attempts.put(attempt));
          next = now() + hedgeDelay * 2 ** Math.min(Math.floor((started - failed) / route.size), 8);
          started++;
        }
        const attempt = await attempts.take(Math.min(next, deadline), race);
        if (attempt?.outcome === "replied" || attempt?.outcome === "refused") {
          return { reply: this.#settle(route, attempt), began: attempt.began, wasResent: started - redirected > 1 };
        }
        race.throwIfAborted();
        if (attempt) {
          failures.set(attempt.node, attempt.error);
          failed++;
          if (attempt.outcome === "redirected") redirected++;
          route.follow(attempt);
          next = now() + backoff(failed / route.size);
          isPatient ||=
            attempt.error === NO_CLUSTER_YET || attempt.outcome === "redirected" || isReply(attempt.error, "TRYAGAIN");
        }
        if (now() >= deadline || (!isPatient && failures.size >= route.size)) throw failures.unavailable();
      }
    });
  }

  /** Sends what is not safe to repeat. It goes on to another node only if it surely was not applied. */
  once(exchange: Exchange, signal = this.closed): Promise<unknown> {
    const deadline = now() + this.timeout;
    return withTimeout(this.timeout, signal, async (bounded) => {
      const route = this.route(exchange.to);
      const failures = new Failures();
      for (let failed = 0; ; failed++) {
        signal.throwIfAborted();
        const attempt = await route.preferred.attempt(exchange, bounded);
        if (attempt.outcome === "replied" || attempt.outcome === "refused") return this.#settle(route, attempt);
        const { node, error, began } = attempt;
        if (!signal.aborted) route.failed(attempt);
        if (attempt.outcome === "uncertain") {
          throw new Uncertain(`the outcome is unknown (${node.address.label}: ${messageOf(error)})`, { cause: error });
        }
        failures.set(node, error);
        // The next node will take as long to give up. To cut that try short would turn a sure
        // failure into an unknown outcome.
        const hasTime = !isReply(error) || deadline - now() > now() - began + MAX_BACKOFF;
        if (!hasTime || !(await sleep(backoff(failed / route.size), bounded))) {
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
    const route = this.route(name);
    const { group } = route;
    const isServed = () => now() - route.group.servedAt < period;
    if (isServed()) return true;
    await (group.probe ??= this.call(["LOCK.CHECK", name, 0])
      .catch(() => undefined) // even an error reply shows a node that serves
      .finally(() => (group.probe = undefined)));
    return isServed();
  }

  /** Checks that a node is of this cluster, or of a shard beside it. A lock that is taken on another excludes nobody. */
  admit(info: string): void {
    const id = /^raft_cluster_id:(\S*)/m.exec(info)?.[1];
    const deploymentId = /^raft_deployment_id:(\S+)/m.exec(info)?.[1];
    if (id === undefined) throw new Error("it is not a member of a Latchkey cluster");
    if (id === "") throw NO_CLUSTER_YET;
    this.#id ??= id;
    if (id !== this.#id && deploymentId !== (this.#deploymentId ?? this.#id)) {
      throw new Error(`it belongs to cluster ${id}, not to ${this.#id}`);
    }
    this.#deploymentId ??= deploymentId;
    if (deploymentId) this.#firstMap ??= keepMap(this);
  }

  isSharded(): boolean {
    return this.#deploymentId !== undefined;
  }

  /** Stays with a node that has answered, and returns its reply or throws its error. */
  #settle(route: Route, attempt: Attempt): unknown {
    route.served(attempt.node);
    this.#hasServed = true;
    if (attempt.outcome !== "replied") throw attempt.error;
    return attempt.reply;
  }
}
