export { Client } from "./client.js";
export type { Argument, Command } from "./command.js";
export type { Election, Leader, Leadership } from "./election.js";
export { Closed, Fenced, LatchkeyError, LockLost, NotAcquired, Unavailable, Uncertain, Unlocked } from "./errors.js";
export type { HistoryOptions, Holder, LockEvent, LockInfo, Mode, Waiter } from "./inspect.js";
export type { Lease } from "./lease.js";
export type { ClientOptions, LockOptions } from "./options.js";
