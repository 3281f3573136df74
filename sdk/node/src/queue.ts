import { Scope } from "./abort.js";
import { now } from "./clock.js";
import { type Cluster, Failures } from "./cluster.js";
import { KEEP_ALIVE_EVERY } from "./connection.js";
import { NotAcquired } from "./errors.js";
import { type Attempt, exchangeOf, type Node } from "./node.js";
import type { Request } from "./request.js";
import { backoff, Mailbox, sleep, withTimeout } from "./wait.js";

/** How often a waiter makes sure that its node still serves. */
const PROBE_EVERY = 400;

/**
 * Bounds the sockets of a waiter whose attempts are dropped silently. It is more than one,
 * as the place stays with an attempt if the next is lost.
 */
const OPEN_ROUNDS = 4;

/** Bounds the tidying up after a wait that failed. */
const WITHDRAW_TIMEOUT = 1000;

/**
 * A place in a lock's queue. It asks again every few seconds, and when the client has moved to
 * another node or shard. Each attempt takes the place over from the one before, which stays open meanwhile:
 * hanging up would give the place away.
 */
export class Place {
  readonly #cluster: Cluster;
  readonly #request: Request;
  readonly #scope: Scope;
  readonly #events = new Mailbox<{ attempt: Attempt; number: number } | "serving">();
  /** Each can hang up the attempts of one of the last few rounds of asking. */
  readonly #rounds: Scope[] = [];
  #started = 0;
  #underWay = 0;
  /** False while it is sure that the cluster has neither a place nor a grant for the request. */
  #mayRemain = false;

  constructor(cluster: Cluster, request: Request) {
    this.#cluster = cluster;
    this.#request = request;
    this.#scope = new Scope(cluster.closed);
  }

  /** Waits for the grant, and returns its token and a time before its lease began. */
  async wait(waitEnd: number, signal: AbortSignal): Promise<{ token: number; began: number }> {
    const route = this.#cluster.route(this.#request.names[0]);
    const failures = new Failures();
    const deadline = Math.max(waitEnd, now()) + this.#cluster.timeout;
    void this.#probe();
    let round = this.#beginRound();
    let asked = { node: route.preferred, at: now() };
    for (let next = -Infinity, setbacks = 0; ;) {
      signal.throwIfAborted();
      if (now() >= next) {
        asked = { node: route.preferred, at: now() };
        this.#ask(asked.node, waitEnd, round);
        next = Infinity;
      }
      const event = await this.#events.take(Math.min(next, deadline), signal);
      signal.throwIfAborted();
      if (event === undefined) {
        if (now() >= deadline) throw failures.unavailable();
      } else if (event === "serving") {
        // An attempt that meets an outage is cancelled by its node, and the place with it.
        // So the time to ask again is just after the cluster has answered.
        if (next === Infinity && now() - asked.at >= KEEP_ALIVE_EVERY) {
          round = this.#beginRound();
          setbacks = 0;
          next = now();
        }
        if (asked.node !== route.preferred) next = now();
      } else {
        const { attempt, number } = event;
        if (attempt.outcome === "replied" && attempt.reply !== null) {
          return { token: attempt.reply as number, began: attempt.began };
        }
        if (attempt.outcome === "refused") this.#giveUp(attempt.error);
        if (number < this.#started) continue; // it has been replaced
        if (attempt.outcome !== "replied") {
          failures.set(attempt.node, attempt.error);
          route.failed(attempt);
        } else if (now() >= waitEnd) {
          this.#giveUp(new NotAcquired(`${this.#request.label} is held`));
        }
        // An early nil means that an attempt that was held up has taken the place over.
        next = now() + backoff(setbacks++ / route.size);
      }
    }
  }

  /**
   * Gives up the place, or a grant that was not handed over. A release may overtake an attempt, so the last
   * one is sent after all have ended. If that fails, the node cancels the call, or at worst the lease runs out.
   */
  async withdraw(): Promise<void> {
    await withTimeout(WITHDRAW_TIMEOUT, this.#scope.signal, async (signal) => {
      for (let tries = 0; this.#mayRemain; tries++) {
        this.#mayRemain = this.#underWay > 0;
        for (const name of this.#request.names) await this.#cluster.call(this.#request.release(name), signal);
        if (this.#underWay > 0) await sleep(backoff(tries), signal);
      }
    }).catch(() => undefined);
  }

  /** Hangs up all attempts. */
  close(): void {
    this.#scope.abort();
  }

  #ask(node: Node, waitEnd: number, round: AbortSignal): void {
    const number = ++this.#started;
    this.#underWay++;
    this.#mayRemain = true;
    const exchange = exchangeOf(this.#request.acquire(waitEnd - now()), this.#request.names[0]);
    void node.attempt(exchange, round).then((attempt) => {
      this.#underWay--;
      this.#events.put({ attempt, number });
    });
  }

  /** Ends the wait on the cluster's verdict. If that was to the only attempt, nothing is left behind. */
  #giveUp(error: unknown): never {
    this.#mayRemain = this.#started > 1;
    throw error;
  }

  #beginRound(): AbortSignal {
    const round = new Scope(this.#scope.signal);
    if (this.#rounds.push(round) > OPEN_ROUNDS) this.#rounds.shift()?.abort();
    return round.signal;
  }

  async #probe(): Promise<void> {
    while (await sleep(PROBE_EVERY, this.#scope.signal)) {
      if (await this.#cluster.probe(this.#request.names[0], PROBE_EVERY / 2)) this.#events.put("serving");
    }
  }
}
