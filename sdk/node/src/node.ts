import { onAbort } from "./abort.js";
import type { Address, HostPort } from "./address.js";
import { now } from "./clock.js";
import { Connection, type Words } from "./connection.js";
import { isReply, messageOf } from "./errors.js";
import type { Group } from "./topology.js";

/** How long an unused connection is kept. One that a proxy has dropped silently would swallow a command. */
const MAX_IDLE = 5000;

/** What a call does on one connection. */
export interface Exchange {
  /** It goes to the shard of this lock, or to these nodes. */
  to: string | Group;
  /** Sets the connection up, and changes no data. */
  prepare?: (connection: Connection) => Promise<void>;
  send: (connection: Connection) => Promise<unknown>;
  /** A script may write, and then reply with any error that it likes. */
  isScript?: boolean;
  /** It learns in the same round trip whether the cluster has become a shard. */
  identifies?: boolean;
}

export function exchangeOf(words: Words, to: Exchange["to"]): Exchange {
  return { to, send: (connection) => connection.send(words) };
}

/** Decides which nodes may be used. */
export interface Gate {
  /** Throws unless a node with this `INFO raft` may be used. */
  admit(info: string): void;
  isSharded(): boolean;
}

type Outcome =
  | { outcome: "replied"; reply: unknown }
  /** The cluster's verdict is an error, so no other node would do better. */
  | { outcome: "refused"; error: unknown }
  /** The command did not leave this process, or a node has given it up for good. */
  | { outcome: "unapplied"; error: unknown }
  /** The node's shard does not have the lock, and so has done nothing. `movedTo` is a node of the one that has. */
  | { outcome: "redirected"; error: unknown; movedTo?: HostPort }
  | { outcome: "uncertain"; error: unknown };

/** One sending of a command to one node. `began` is before the sending, so a lease is safely counted from it. */
export type Attempt = Outcome & { node: Node; began: number };

/** One address, and the idle connections to it. No two calls share a connection, so none holds up another. */
export class Node {
  readonly address: Address;
  readonly #gate: Gate;
  #idle: { connection: Connection; since: number }[] = [];
  #sweeper: NodeJS.Timeout | undefined;

  constructor(address: Address, gate: Gate) {
    this.address = address;
    this.#gate = gate;
  }

  /** Sends a command once, and waits for the reply until the signal aborts. It never rejects. */
  async attempt(exchange: Exchange, signal: AbortSignal): Promise<Attempt> {
    const began = now();
    return { ...(await this.#attempt(exchange, signal)), node: this, began };
  }

  async #attempt(exchange: Exchange, signal: AbortSignal): Promise<Outcome> {
    let connection: Connection;
    try {
      signal.throwIfAborted();
      connection = this.#take() ?? (await this.connect(signal));
    } catch (error) {
      return { outcome: "unapplied", error };
    }
    const forget = onAbort(signal, () => connection.close());
    const result = await perform(exchange, connection, this.#gate, signal);
    forget();
    // An exchange that was cut short may have left what it prepared on the connection.
    const isClean =
      result.outcome === "replied" || (result.outcome === "refused" && !exchange.prepare && !exchange.identifies);
    if (isClean && connection.isOpen && !signal.aborted) this.#put(connection);
    else connection.close();
    return result;
  }

  /** Opens a connection, which the caller must close. */
  async connect(signal: AbortSignal): Promise<Connection> {
    const connection = new Connection(this.address);
    const opened = connection.open();
    const forget = onAbort(signal, () => connection.close());
    try {
      this.#gate.admit(await opened);
      return connection;
    } catch (error) {
      connection.close();
      throw signal.aborted ? signal.reason : error;
    } finally {
      forget();
    }
  }

  /** Closes the connections that have been idle since a time. */
  closeIdle(since: number): void {
    while (this.#idle[0] && this.#idle[0].since <= since) this.#idle.shift()?.connection.close();
    if (this.#idle.length === 0) {
      clearInterval(this.#sweeper);
      this.#sweeper = undefined;
    }
  }

  #take(): Connection | undefined {
    for (let idle; (idle = this.#idle.pop());) {
      if (idle.connection.isOpen && now() - idle.since < MAX_IDLE) {
        idle.connection.ref();
        return idle.connection;
      }
      idle.connection.close();
    }
    return undefined;
  }

  #put(connection: Connection): void {
    connection.unref();
    this.#idle.push({ connection, since: now() });
    this.#sweeper ??= setInterval(() => this.closeIdle(now() - MAX_IDLE), MAX_IDLE).unref();
  }
}

async function perform(exchange: Exchange, connection: Connection, gate: Gate, signal: AbortSignal): Promise<Outcome> {
  let isSent = false;
  try {
    await exchange.prepare?.(connection);
    signal.throwIfAborted();
    isSent = true;
    const [reply, info] = await Promise.all([exchange.send(connection), exchange.identifies && connection.info()]);
    if (typeof info === "string") gate.admit(info);
    return { outcome: "replied", reply };
  } catch (error) {
    if (isRedirection(error)) return readRedirection(error, exchange, connection, gate);
    if (isGivenUp(error, exchange)) return { outcome: "unapplied", error };
    if (isReply(error) && !isReply(error, "UNCERTAIN")) return { outcome: "refused", error };
    return { outcome: isSent ? "uncertain" : "unapplied", error: signal.aborted ? signal.reason : error };
  }
}

async function readRedirection(
  error: unknown,
  exchange: Exchange,
  connection: Connection,
  gate: Gate,
): Promise<Outcome> {
  let refusal = error;
  if (exchange.isScript) {
    // It may have written, and then made that reply up.
    refusal = await connection.send(["LOCK.CHECK", exchange.to as string, 0]).catch((checked: unknown) => checked);
    if (!isRedirection(refusal)) return { outcome: "refused", error };
  }
  if (!gate.isSharded()) {
    // Or else the other shard's nodes would not be admitted.
    await connection
      .info()
      .then((info) => gate.admit(info))
      .catch(() => undefined);
  }
  const [, host, port] = /^MOVED \d+ \[?(\S+?)\]?:(\d+)$/.exec(messageOf(refusal)) ?? [];
  if (!host || !gate.isSharded()) return { outcome: "redirected", error };
  return { outcome: "redirected", error, movedTo: { host, port: Number(port) } };
}

function isRedirection(error: unknown): boolean {
  return isReply(error, "MOVED ") || isReply(error, "CLUSTERDOWN ");
}

function isGivenUp(error: unknown, { isScript }: Exchange): boolean {
  return isReply(error, "TRYAGAIN") && (!isScript || messageOf(error).endsWith("the command was not applied"));
}
