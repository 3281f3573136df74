import { isIP } from "node:net";
import { Redis, type RedisValue } from "ioredis";
import type { Address } from "./address.js";
import { isReply } from "./errors.js";

/** A command as it is sent. */
export type Words = [name: string, ...args: RedisValue[]];

export type LockWords = [name: string, lock: string, ...args: RedisValue[]];

/** About the longest that a connection in use stays silent. Proxies and firewalls drop those that are idle. */
export const KEEP_ALIVE_EVERY = 3000;

const CROSS_SLOT_ADVICE =
  "on shards, a lock and its keys, or locks that are taken together, need the same {tag} in their names";

/**
 * An ioredis client of one socket, for one caller at a time. It never reconnects, resends or
 * queues a command, and closing it is how a call is cancelled.
 */
export class Connection {
  readonly #address: Address;
  readonly #redis: Redis;
  /** Why the socket failed. ioredis tells the commands only that it is closed. */
  #failure: unknown;

  constructor(address: Address) {
    const { host, port, tls } = address;
    this.#address = address;
    this.#redis = new Redis({
      host,
      port,
      tls: tls && { servername: isIP(host) ? undefined : host, ...tls },
      protocol: 2,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      maintNotifications: "disabled",
      connectTimeout: 0,
      disconnectTimeout: 0,
    });
    this.#redis.on("error", (error) => (this.#failure ??= error));
  }

  /**
   * Connects and logs in, and returns the node's `INFO raft`. The login is not left to ioredis,
   * which prints some of its errors and goes on after others.
   */
  async open(): Promise<string> {
    const { username, password, db } = this.#address;
    await this.#explain(this.#redis.connect());
    if (username || password) await this.send(["AUTH", username || "default", password]);
    if (db !== 0) await this.send(["SELECT", db]);
    return this.info();
  }

  async info(): Promise<string> {
    return (await this.send(["INFO", "raft"])) as string;
  }

  get isOpen(): boolean {
    return this.#redis.status === "ready" && this.#redis.stream.writable;
  }

  send(words: Words): Promise<unknown> {
    return this.#explain(this.#redis.call(...words));
  }

  /** Is `send` with a Buffer for each string of the reply. */
  sendBuffer(words: Words): Promise<unknown> {
    return this.#explain(this.#redis.callBuffer(...words));
  }

  async subscribe(channels: string[], onMessage: (message: string) => void, onClose: () => void): Promise<void> {
    this.#redis.on("message", (_, message) => onMessage(message)).on("end", onClose);
    await this.#explain(this.#redis.subscribe(...channels));
  }

  /** Lets the process exit although the connection is open. */
  unref(): void {
    this.#redis.stream.unref();
  }

  ref(): void {
    this.#redis.stream.ref();
  }

  /** Hangs up, which rejects what is waiting for a reply. */
  close(): void {
    this.#redis.disconnect();
  }

  async #explain<T>(reply: Promise<T>): Promise<T> {
    try {
      return await reply;
    } catch (error) {
      if (isReply(error, "CROSSSLOT ")) (error as Error).message += ` (${CROSS_SLOT_ADVICE})`;
      throw isReply(error) ? error : (this.#failure ?? error);
    }
  }
}
