import { onAbort, Scope } from "./abort.js";
import type { Cluster } from "./cluster.js";
import { KEEP_ALIVE_EVERY } from "./connection.js";
import { isReply } from "./errors.js";
import type { Node } from "./node.js";
import { backoff, sleep, withTimeout } from "./wait.js";

const CHANNEL_PREFIX = "__lock__:";

/** Gets each event, or nothing for whatever happened before a subscription began. */
type Report = (event?: string) => void;

/**
 * Reports the events of some locks until the signal aborts, from whichever node the client is on for them.
 * A shard hangs up when they leave it.
 */
export async function follow(
  cluster: Cluster,
  names: [string, ...string[]],
  report: Report,
  signal: AbortSignal,
): Promise<void> {
  const channels = names.map((name) => CHANNEL_PREFIX + name);
  const route = cluster.route(names[0]);
  for (let failed = 0; !signal.aborted; failed++) {
    const stay = new Scope(signal, route.moved);
    const error = await listen(cluster, route.preferred, channels, report, stay).catch((error: unknown) => error);
    stay.abort();
    // A user that may not subscribe will not soon be allowed to.
    await sleep(isReply(error, "NOPERM") ? KEEP_ALIVE_EVERY : backoff(failed), signal);
  }
}

/** Lasts as long as its scope and its connection. A ping keeps that from being dropped, and finds out if it was. */
async function listen(cluster: Cluster, node: Node, channels: string[], report: Report, stay: Scope): Promise<void> {
  const connection = await withTimeout(cluster.timeout, stay.signal, (signal) => node.connect(signal));
  onAbort(stay.signal, () => connection.close());
  const inTime = (reply: Promise<unknown>) =>
    withTimeout(KEEP_ALIVE_EVERY, stay.signal, (late) => {
      const forget = onAbort(late, () => connection.close());
      return reply.finally(forget);
    });
  await inTime(connection.subscribe(channels, report, () => stay.abort()));
  report();
  while (await sleep(KEEP_ALIVE_EVERY, stay.signal)) await inTime(connection.send(["PING"]));
}
