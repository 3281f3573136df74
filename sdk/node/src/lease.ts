import { Scope } from "./abort.js";
import type { Grant } from "./acquire.js";
import { checkOptions, is, isMillis, LONGEST } from "./check.js";
import { now } from "./clock.js";
import type { Answer, Cluster } from "./cluster.js";
import { type Command, shape, wordOf, wordsOf } from "./command.js";
import { Fenced, isReply, LockLost, messageOf, Unlocked } from "./errors.js";
import { follow } from "./events.js";
import { Guard } from "./guard.js";
import { millis, type Request } from "./request.js";
import { backoff, Mailbox, sleep } from "./wait.js";

/** A held lock. It renews itself, and keeps the process alive, until it is unlocked or lost. */
export class Lease {
  /** The fencing token, which is higher than that of every earlier grant. Hand it to whatever the lock protects. */
  readonly token: number;
  /**
   * Aborts before the lease can have run out, and once it is known to be broken. Its reason is then
   * `LockLost`, or else `Unlocked` or `Closed`. It looks at the clock whenever it is asked, so it is
   * right straight after a pause, before any timer has run.
   */
  readonly signal: AbortSignal;

  readonly #cluster: Cluster;
  readonly #request: Request;
  readonly #guard: Guard;
  readonly #scope: Scope;
  /** Asks for a renewal now. */
  readonly #doubts = new Mailbox<"doubt">();
  /** When the last good renewal was sent. */
  #began: number;
  #isOver = false;
  #renewal: Promise<boolean> | undefined;
  #unlocking: Promise<void> | undefined;

  constructor(cluster: Cluster, { request, token, began }: Grant) {
    this.#cluster = cluster;
    this.#request = request;
    this.#began = began;
    this.#guard = new Guard(request.names[0], token);
    this.#scope = new Scope(cluster.closed);
    this.token = token;
    this.signal = beforeEachLook(this.#scope.signal, () => this.#checkClock());
    void this.#keep();
    void this.#watchClock();
    if (request.options.watchBreaks) void this.#watchBreaks();
  }

  /** The milliseconds until `signal` aborts unless a renewal succeeds first, or 0 if it has. */
  get remaining(): number {
    return this.signal.aborted ? 0 : Math.max(this.#expiry - now(), 0);
  }

  /**
   * Runs one data command, or a script, only if the lease holds its lock at that instant. Of several names
   * that is the first. It rejects with `Fenced` or `Unavailable` if the command was not run, and with
   * `Uncertain` if it may have been: it is never sent twice.
   */
  do(...command: Command): Promise<unknown> {
    return this.#do(command, "utf8");
  }

  /** Is `do` with a Buffer for each string of the reply. */
  doBuffer(...command: Command): Promise<unknown> {
    return this.#do(command, null);
  }

  /**
   * Is `do` for several commands, which run in one step, and returns their replies. If one fails as it runs,
   * the call rejects with its error, and as in Redis the others are not undone.
   */
  transaction(commands: readonly Command[]): Promise<unknown[]> {
    return this.#transaction(commands, "utf8");
  }

  /** Is `transaction` with a Buffer for each string of the replies. */
  transactionBuffer(commands: readonly Command[]): Promise<unknown[]> {
    return this.#transaction(commands, null);
  }

  /** Has keys deleted when the grant ends, however it ends. Returns how many of them exist. */
  async attach(...keys: (string | Buffer)[]): Promise<number> {
    const words = this.#guard.attach(keys.map((key) => wordOf(key, "a key")));
    const { reply } = await this.#guarded(() => this.#cluster.call(words, this.signal));
    return reply as number;
  }

  /**
   * Sets a key and attaches it in one step, so that a crash cannot leave it behind. Like `attach`, it goes on
   * to another node if its own fails. What the first node was sent can still take effect later, while the
   * lease holds. So where the order of a key's values matters, change it with `do`.
   */
  async put(key: string | Buffer, value: string | Buffer | number): Promise<void> {
    const word = wordOf(key, "the key");
    const exchange = this.#guard.transaction([["SET", word, wordOf(value, "the value")], this.#guard.attach([word])]);
    await this.#guarded(async () => this.#guard.repliesOf((await this.#cluster.retry(exchange, this.signal)).reply));
  }

  /**
   * Aborts `signal` and releases the lock. It rejects with `LockLost` if the lease is known to have ended
   * before. After `Unavailable` the lease runs out by itself. Later calls give the same result.
   *
   * With `after`, the lock stays taken for that many milliseconds more. The call does not wait for them.
   */
  async unlock(options: { after?: number | undefined } = {}): Promise<void> {
    checkOptions(options, { after: isMillis(0, LONGEST) });
    await (this.#unlocking ??= this.#unlock(options.after ?? 0));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.unlock();
  }

  async #do(command: Command, encoding: "utf8" | null): Promise<unknown> {
    const words = wordsOf(command);
    const exchange = this.#guard.command(words);
    return shape(words, await this.#guarded(() => this.#cluster.once(exchange, this.signal)), encoding);
  }

  async #transaction(commands: readonly Command[], encoding: "utf8" | null): Promise<unknown[]> {
    is("an array of commands", Array.isArray)(commands, "the transaction");
    const all = commands.map(wordsOf);
    const exchange = this.#guard.transaction(all);
    const replies = await this.#guarded(async () =>
      this.#guard.repliesOf(await this.#cluster.once(exchange, this.signal)),
    );
    return all.map((words, i) => shape(words, replies[i], encoding));
  }

  /** Makes a guarded call. A loss, whichever side finds it, ends the lease and is thrown as `Fenced`. */
  async #guarded<T>(call: () => Promise<T>): Promise<T> {
    try {
      this.signal.throwIfAborted();
      return await this.#cluster.route(this.#request.names[0]).group.guarded.run(call);
    } catch (error) {
      if (!(error instanceof LockLost) && !this.#guard.hasRefused(error)) throw error;
      this.#end(this.#request.ended());
      throw error instanceof Fenced ? error : new Fenced(messageOf(error));
    }
  }

  async #unlock(after: number): Promise<void> {
    // A renewal that arrived after the release would make the lease its full length again.
    // So one that is under way must finish.
    if (after > 0) await this.#renewal;
    const unlocked = new Unlocked(`${this.#request.label} was unlocked`);
    this.#checkClock();
    this.#end(unlocked);
    const reason = this.signal.reason as Error;
    let failure: unknown = reason === unlocked ? undefined : reason;
    try {
      for (const name of this.#request.names) {
        const { reply, wasResent } = await this.#release(name, after);
        if (!reply && !wasResent) failure ??= this.#request.ended();
      }
    } catch (error) {
      failure ??= error;
    }
    if (failure) throw failure as Error;
  }

  async #release(name: string, after: number): Promise<Answer> {
    const release = this.#request.release(name);
    if (after === 0) return this.#cluster.call([...release, "TOKEN", this.token]);
    try {
      return await this.#cluster.call([...release, "TOKEN", this.token, "AFTER", millis(after)]);
    } catch (error) {
      if (!isReply(error, "ERR syntax error")) throw error;
      // The cluster is at level 1, and cannot shorten a lease.
      return this.#cluster.call(["LOCK.RENEW", name, this.#request.owner, millis(after)]);
    }
  }

  /** Renews the lease until it ends. */
  async #keep(): Promise<void> {
    for (let failed = 0; ;) {
      const due = failed > 0 ? now() + backoff(failed) : this.#began + this.#request.renewEvery;
      await this.#doubts.take(due, this.signal);
      if (this.signal.aborted || this.#unlocking) return;
      this.#renewal = this.#renew();
      failed = (await this.#renewal) ? 0 : failed + 1;
    }
  }

  async #renew(): Promise<boolean> {
    try {
      const began = await this.#request.renew(this.#cluster, this.token, this.signal);
      this.#checkClock(); // a reply that is read too late brings no lease back
      this.#began = began;
      return true;
    } catch (error) {
      if (error instanceof LockLost) this.#end(error);
      return false;
    }
  }

  /** Lets a renewal find out the truth whenever a break may have come. */
  #watchBreaks(): Promise<void> {
    const report = (event?: string) => {
      if (event === undefined || event.startsWith(`broken ${this.token} `)) this.#doubts.put("doubt");
    };
    return follow(this.#cluster, this.#request.names, report, this.signal);
  }

  /** Ends the lease on time, for whoever only listens to the signal. */
  async #watchClock(): Promise<void> {
    while (!this.signal.aborted) await sleep(this.#expiry - now(), this.signal);
  }

  get #expiry(): number {
    return this.#began + this.#request.trusted;
  }

  #checkClock(): void {
    if (this.#isOver || now() < this.#expiry) return;
    this.#end(new LockLost(`${this.#request.label} was lost: its lease could not be renewed in time`));
  }

  #end(reason: Error): void {
    this.#isOver = true;
    this.#scope.abort(reason);
  }
}

/** Makes a signal call `look` before it says whether it has aborted. */
function beforeEachLook(signal: AbortSignal, look: () => void): AbortSignal {
  for (const property of ["aborted", "reason", "throwIfAborted"]) {
    Object.defineProperty(signal, property, {
      get(): unknown {
        look();
        return Reflect.get(AbortSignal.prototype, property, signal);
      },
    });
  }
  return signal;
}
