import { Command as RedisCommand, type RedisValue } from "ioredis";
import { is, isName, isObject } from "./check.js";
import type { Words } from "./connection.js";

type Value = string | Buffer | number | bigint;

/** As in ioredis, an array is spread, and `HSET` and `MSET` take an object or a Map. */
export type Argument = Value | readonly Value[] | Readonly<Record<string, Value>> | ReadonlyMap<Value, Value>;

export type Command = readonly [name: string, ...args: Argument[]];

const TAKES_PAIRS = /^(hm?set|mset(nx)?)$/i;

const isValue = is(
  "a string, a Buffer or a number",
  (value) => ["string", "number", "bigint"].includes(typeof value) || Buffer.isBuffer(value),
);
const isCommand = is('an array such as ["INCR", "key"]', Array.isArray);

/** Returns what to send. It refuses what ioredis would store as "" or "[object Object]". */
export function wordsOf(command: Command): Words {
  isCommand(command, "a command");
  const [name, ...args] = command;
  isName(name, "the name of a command");
  const values = args.flatMap((arg): unknown => (TAKES_PAIRS.test(name) ? spreadPairs(arg) : arg));
  return [name, ...values.map((value, i) => wordOf(value, `argument ${i + 1} of ${name}`))];
}

export function wordOf(value: unknown, what: string): RedisValue {
  isValue(value, what);
  return typeof value === "bigint" ? String(value) : (value as RedisValue);
}

function spreadPairs(arg: Argument): unknown {
  if (arg instanceof Map) return [...arg].flat();
  return isObject(arg) && !ArrayBuffer.isView(arg) ? Object.entries(arg).flat() : arg;
}

/** Shapes a reply of Buffers as ioredis's method for that command does. With no encoding the Buffers stay. */
export function shape([name]: Words, reply: unknown, replyEncoding: "utf8" | null): unknown {
  return new RedisCommand(name.toLowerCase(), [], { replyEncoding }).transformReply(reply as Buffer);
}
