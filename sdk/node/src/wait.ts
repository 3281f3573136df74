import { onAbort, Scope } from "./abort.js";
import { now } from "./clock.js";

/**
 * The longest that one timer is set for. Timers do not count a suspension, so this bounds how
 * late a wait ends after one. It also keeps far below the 2^31 ms at which a timer overflows.
 */
const POLL_EVERY = 250;

const MIN_BACKOFF = 10;
export const MAX_BACKOFF = 250;

/** Returns the pause after a number of failures in a row. */
export function backoff(failures: number): number {
  const ceiling = Math.min(MIN_BACKOFF * 2 ** Math.floor(failures), MAX_BACKOFF);
  return (ceiling * (1 + Math.random())) / 2;
}

/** A queue of events for one reader. An event that is already in it is not added again. */
export class Mailbox<T> {
  readonly #events = new Set<T>();
  #wake?: () => void;

  put(event: T): void {
    this.#events.add(event);
    this.#wake?.();
  }

  /** Returns the oldest event, or nothing if the deadline or the signal comes first. */
  async take(deadline: number, signal: AbortSignal): Promise<T | undefined> {
    while (this.#events.size === 0 && !signal.aborted && now() < deadline) {
      const woken = new Promise<void>((resolve) => (this.#wake = resolve));
      const wake = () => this.#wake?.();
      const timer = setTimeout(wake, Math.max(1, Math.min(deadline - now(), POLL_EVERY)));
      const forget = onAbort(signal, wake);
      await woken;
      clearTimeout(timer);
      forget();
    }
    const [event] = this.#events;
    if (event !== undefined) this.#events.delete(event);
    return event;
  }
}

/** Waits for a time. Returns false, and early, if the signal aborts. */
export async function sleep(duration: number, signal: AbortSignal): Promise<boolean> {
  await new Mailbox().take(now() + duration, signal);
  return !signal.aborted;
}

/** Runs a task with a signal that aborts with its parent, after a time, and when the task is over. */
export async function withTimeout<T>(
  duration: number,
  parent: AbortSignal,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = new Scope(parent);
  void sleep(duration, scope.signal).then((isLate) => {
    if (isLate) scope.abort(new Error("no reply in time"));
  });
  try {
    return await task(scope.signal);
  } finally {
    scope.abort();
  }
}

/** Lets only so many tasks run at once, and the others in the order that they came. */
export class Semaphore {
  #free: number;
  readonly #waiting: (() => void)[] = [];

  constructor(size: number) {
    this.#free = size;
  }

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }
}
