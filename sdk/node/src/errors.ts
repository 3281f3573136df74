import { ReplyError } from "ioredis";

/** The base of this package's errors. A node's error reply is ioredis's `ReplyError` instead. */
export class LatchkeyError extends Error {
  override name = "LatchkeyError";
}

/** The lock was not free in time. */
export class NotAcquired extends LatchkeyError {
  override name = "NotAcquired";
}

/** A lease has ended, or may have, other than by `unlock`. */
export class LockLost extends LatchkeyError {
  override name = "LockLost";
}

/** A guarded command was not run, because its lease is lost. */
export class Fenced extends LockLost {
  override name = "Fenced";
}

/** No node could serve a call in time. */
export class Unavailable extends LatchkeyError {
  override name = "Unavailable";
}

/** A call that is not safe to repeat was sent, and may or may not take effect. */
export class Uncertain extends LatchkeyError {
  override name = "Uncertain";
}

/** The lease has been unlocked. */
export class Unlocked extends LatchkeyError {
  override name = "Unlocked";
}

/** The client has been closed. */
export class Closed extends LatchkeyError {
  override name = "Closed";
}

/** Reports whether an error is a node's own reply, and starts with `prefix`. */
export function isReply(error: unknown, prefix = ""): boolean {
  return error instanceof ReplyError && messageOf(error).startsWith(prefix);
}

export function messageOf(error: unknown): string {
  // A host with several IP addresses fails with an error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  return error instanceof Error ? error.message : String(error);
}
