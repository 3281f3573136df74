import { now } from "./clock.js";
import type { Attempt, Node } from "./node.js";
import { slotOf } from "./slot.js";
import type { Group, Topology } from "./topology.js";

/** Chooses the nodes for a call: those of whichever shard has a lock, or else of a fixed group. */
export class Route {
  readonly #topology: Topology;
  readonly #slot: number = 0;
  readonly #fixed: Group | undefined;

  constructor(topology: Topology, to: string | Group) {
    this.#topology = topology;
    if (typeof to === "string") this.#slot = slotOf(to);
    else this.#fixed = to;
  }

  get group(): Group {
    return this.#fixed ?? this.#topology.owner(this.#slot);
  }

  get size(): number {
    return this.group.nodes.length;
  }

  /** The node to ask first. */
  get preferred(): Node {
    return this.group.preferred;
  }

  /** Aborts when another node becomes the preferred one for the lock. */
  get moved(): AbortSignal {
    return this.#topology.watch(this.#slot);
  }

  /** Stays with a node that has answered. */
  served(node: Node): void {
    const { group } = this;
    if (!group.nodes.includes(node)) return;
    this.#topology.prefer(group, node);
    group.servedAt = now();
  }

  /** Follows an attempt's redirection, or else leaves its node, unless another call already has. */
  failed(attempt: Attempt): void {
    const { group } = this;
    if (!this.follow(attempt) && attempt.node === group.preferred) {
      this.#topology.prefer(group, group.inOrder[1] ?? attempt.node);
      group.servedAt = -Infinity;
    }
    this.doubt(attempt.node);
  }

  /** Reports whether an attempt was sent on to another shard, and takes the route there. */
  follow(attempt: Attempt): boolean {
    if (attempt.outcome !== "redirected" || !attempt.movedTo || this.#fixed) return false;
    this.#topology.redirect(this.#slot, attempt.movedTo);
    return true;
  }

  /** Asks for a new map, since a node has not served a lock. Its shard may be gone. */
  doubt(node: Node): void {
    if (!this.#fixed) this.#topology.doubt(node);
  }
}
