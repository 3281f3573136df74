import type { RedisValue } from "ioredis";
import type { Connection, LockWords, Words } from "./connection.js";
import { Fenced, isReply } from "./errors.js";
import type { Exchange } from "./node.js";

const RUNS_SCRIPT = /^(eval|fcall)/i;

/** A shard wraps these, lest a cluster client send a transaction again without its guard. */
const WRAPPING = /^EXECABORT Transaction discarded because of: (?=MOVED |TRYAGAIN |CLUSTERDOWN )/;

/** These would end a transaction early and leave the rest unguarded, or change a connection that is used again. */
const CHANGES_CONNECTION =
  /^(multi|exec|discard|(un|lock\.)?watch|reset|quit|select|auth|hello|client|read(only|write)|monitor|[ps]?(un)?subscribe)$/i;

/** Makes exchanges that do nothing unless a token holds a lock at that instant. */
export class Guard {
  readonly #name: string;
  readonly #token: number;

  constructor(name: string, token: number) {
    this.#name = name;
    this.#token = token;
  }

  /** Reports whether an error is this guard's refusal, and not that of some other token in a script. */
  hasRefused(error: unknown): boolean {
    return isReply(error, `FENCED token ${this.#token} `);
  }

  attach(keys: RedisValue[]): LockWords {
    return ["LOCK.ATTACH", this.#name, this.#token, ...keys];
  }

  command(words: Words): Exchange {
    return {
      to: this.#name,
      send: (connection) => connection.sendBuffer(["LOCK.GUARD", this.#name, this.#token, ...words]),
      isScript: RUNS_SCRIPT.test(words[0]),
    };
  }

  /** The reply is that of `EXEC`, for `repliesOf`. */
  transaction(commands: Words[]): Exchange {
    for (const [name] of commands) {
      if (CHANGES_CONNECTION.test(name)) throw new TypeError(`a transaction has ${name}: expected only data commands`);
    }
    return {
      to: this.#name,
      // Were either of these refused, commands that had been sent behind it would run unguarded.
      prepare: async (connection) => {
        await connection.send(["LOCK.WATCH", this.#name, this.#token]);
        await connection.send(["MULTI"]);
      },
      send: (connection) => execute(connection, commands),
    };
  }

  /** Returns the replies of a transaction, or throws the first that is an error. */
  repliesOf(reply: unknown): unknown[] {
    if (!Array.isArray(reply)) throw new Fenced(`token ${this.#token} does not hold lock '${this.#name}'`);
    for (const item of reply) if (item instanceof Error) throw item;
    return reply;
  }
}

async function execute(connection: Connection, commands: Words[]): Promise<unknown> {
  const queued = Promise.allSettled(commands.map((words) => connection.send(words)));
  try {
    return await connection.sendBuffer(["EXEC"]);
  } catch (error) {
    if (error instanceof Error) error.message = error.message.replace(WRAPPING, "");
    // EXECABORT does not say which command was wrong, or why.
    const refusal = (await queued).find((result) => result.status === "rejected");
    throw isReply(error, "EXECABORT") && refusal ? refusal.reason : error;
  }
}
