import type { Address, HostPort } from "./address.js";
import type { Node } from "./node.js";
import { SLOTS } from "./slot.js";
import { Semaphore } from "./wait.js";

/** Each command under way has a connection, and a burst must not take those that renewals need. */
const MAX_GUARDED = 32;

/** A shard as a map has it. */
export interface Listing {
  members: HostPort[];
  slots: [first: number, last: number][];
}

/** Some nodes that can stand in for each other. */
export class Group {
  nodes: Node[];
  /** The node to ask first. */
  preferred: Node;
  /** When that node last served a call. */
  servedAt = -Infinity;
  /** One of them has failed or redirected a call since the last map. */
  isDoubted = false;
  /** The read by which their waiters are making sure of the preferred node. */
  probe: Promise<unknown> | undefined;
  /** Bounds the guarded commands that are under way. */
  readonly guarded = new Semaphore(MAX_GUARDED);

  constructor(nodes: Node[], preferred?: Node) {
    this.nodes = nodes;
    this.preferred = preferred && nodes.includes(preferred) ? preferred : firstOf(nodes);
  }

  /** The nodes in the order in which to ask them. */
  get inOrder(): Node[] {
    const first = this.nodes.indexOf(this.preferred);
    return [...this.nodes.slice(first), ...this.nodes.slice(0, first)];
  }
}

/** The nodes that a client knows, and which shard has each slot. That is a hint: a shard refuses what is not its own. */
export class Topology {
  /** The seeds and the shards' members. They serve the slots that have no known owner. */
  readonly all: Group;
  /** Asks for a new map. */
  isStale = false;
  readonly #newNode: (address: Address) => Node;
  readonly #seeds: Node[];
  /** Every node so far. */
  readonly #known: Node[];
  #shards: Group[] = [];
  readonly #owners = new Map<number, Group>();
  readonly #watches = new Map<number, { node: Node; move: AbortController }>();

  constructor(seeds: Address[], newNode: (address: Address) => Node) {
    this.#newNode = newNode;
    this.#seeds = seeds.map(newNode);
    this.#known = [...this.#seeds];
    this.all = new Group(this.#seeds);
  }

  owner(slot: number): Group {
    return this.#owners.get(slot) ?? this.all;
  }

  /** Returns where to ask for a map. One node's may be old, so each call begins with another. */
  mapSources(): Group {
    const { nodes, preferred } = this.all;
    return new Group(nodes, this.#shards.length > 0 ? nodes[Math.floor(Math.random() * nodes.length)] : preferred);
  }

  /** Returns a signal that aborts when a slot has another preferred node. */
  watch(slot: number): AbortSignal {
    const watch = this.#watches.get(slot) ?? { node: this.owner(slot).preferred, move: new AbortController() };
    this.#watches.set(slot, watch);
    return watch.move.signal;
  }

  prefer(group: Group, node: Node): void {
    if (node === group.preferred) return;
    group.preferred = node;
    this.#announce();
  }

  doubt(node: Node): void {
    const shard = this.#shardWith(node);
    if (shard) shard.isDoubted = true;
    this.isStale = true;
  }

  /** Gives a slot to the shard of a node. Until a map has that node, it is a shard by itself. */
  redirect(slot: number, to: HostPort): void {
    const owner = this.#shardWith(this.#nodeAt(to)) ?? this.#shardOf([to]);
    if (!this.#shards.includes(owner)) this.#setShards([...this.#shards, owner]);
    this.#owners.set(slot, owner);
    this.#announce();
  }

  /**
   * Takes on a map, and returns its shards. It may be from a node that is cut off, so it takes no slot
   * from a shard that has given no cause for doubt.
   */
  adopt(listings: Listing[]): Group[] {
    const listed = listings.map(({ members, slots }) => ({ shard: this.#shardOf(members), slots }));
    const shards = listed.map(({ shard }) => shard);
    for (const old of this.#shards) old.isDoubted ||= !shards.includes(old);
    this.#dropDoubted();
    this.#setShards(shards);
    for (const { shard, slots } of listed) {
      for (const [first, last] of slots) {
        for (let slot = first; slot <= Math.min(last, SLOTS - 1); slot++) {
          if (!this.#owners.has(slot)) this.#owners.set(slot, shard);
        }
      }
    }
    this.#announce();
    return shards;
  }

  /** Stands in for `adopt` when no map can be had. MOVED then leads to each slot anew. */
  forgetDoubted(): void {
    this.#dropDoubted();
    this.#announce();
  }

  close(): void {
    for (const node of this.#known) node.closeIdle(Infinity);
  }

  #dropDoubted(): void {
    for (const [slot, owner] of this.#owners) if (owner.isDoubted) this.#owners.delete(slot);
    for (const shard of this.#shards) shard.isDoubted = false;
  }

  /** Returns the shard that has just these members, or else a new one. */
  #shardOf(members: HostPort[]): Group {
    const nodes = members.map((member) => this.#nodeAt(member));
    const isSame = (shard: Group) => shard.nodes.length === nodes.length && nodes.every((n) => shard.nodes.includes(n));
    return this.#shards.find(isSame) ?? new Group(nodes, this.all.preferred);
  }

  #shardWith(node: Node): Group | undefined {
    return this.#shards.find((shard) => shard.nodes.includes(node));
  }

  #nodeAt({ host, port }: HostPort): Node {
    let node = this.#known.find(({ address }) => address.host === host && address.port === port);
    if (!node) {
      const label = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
      node = this.#newNode({ ...firstOf(this.#seeds).address, label, host, port });
      this.#known.push(node);
    }
    return node;
  }

  #setShards(shards: Group[]): void {
    const { all } = this;
    this.#shards = shards;
    all.nodes = [...new Set([...this.#seeds, ...shards.flatMap((shard) => shard.nodes)])];
    if (!all.nodes.includes(all.preferred)) all.preferred = firstOf(all.nodes);
  }

  #announce(): void {
    for (const [slot, { node, move }] of this.#watches) {
      if (this.owner(slot).preferred === node) continue;
      this.#watches.delete(slot);
      move.abort();
    }
  }
}

function firstOf([first]: Node[]): Node {
  if (!first) throw new Error("a shard has no node");
  return first;
}
