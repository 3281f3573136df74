/** The callbacks that wait on each signal. They share one listener, since Node warns of more than ten. */
const waiting = new WeakMap<AbortSignal, Set<() => void>>();

function notify(this: AbortSignal): void {
  for (const callback of waiting.get(this) ?? []) callback();
}

/** Calls back when a signal aborts, or now if it has. Returns a function that cancels that. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  if (signal.aborted) callback();
  const callbacks = waiting.get(signal) ?? new Set();
  if (callbacks.size === 0) signal.addEventListener("abort", notify);
  waiting.set(signal, callbacks.add(callback));
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener("abort", notify);
  };
}

/** Waits for a promise that others may share, or rejects with the signal's reason. */
export async function unlessAborted(promise: Promise<unknown>, signal: AbortSignal): Promise<void> {
  await new Promise<void>((resolve, reject) => {
    const forget = onAbort(signal, resolve);
    promise.finally(forget).then(() => resolve(), reject);
  });
  signal.throwIfAborted();
}

const ENDED = new Error("the call has ended");

/**
 * A controller that also aborts with any of its parents, and for their reason. Once aborted it
 * leaves nothing on them, whereas `AbortSignal.any` leaks on a parent that lives long.
 */
export class Scope {
  readonly #controller = new AbortController();
  readonly #links: (() => void)[] = [];
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(...parents: (AbortSignal | undefined)[]) {
    for (const parent of parents) {
      if (parent?.aborted) this.abort(parent.reason);
      if (parent && !this.signal.aborted) this.#links.push(onAbort(parent, () => this.abort(parent.reason)));
    }
  }

  abort(reason: unknown = ENDED): void {
    for (const unlink of this.#links.splice(0)) unlink();
    this.#controller.abort(reason);
  }
}

/** Runs a task with a signal that aborts with any of the parents, and when the task is over. */
export async function within<T>(
  parents: (AbortSignal | undefined)[],
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = new Scope(...parents);
  try {
    return await task(scope.signal);
  } finally {
    scope.abort();
  }
}
