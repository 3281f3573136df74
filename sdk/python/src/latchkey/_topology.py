"""The nodes that a client knows, and which shard has each slot. That is a hint: a shard refuses what is not its own."""

import asyncio
import binascii
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ._commands import encode
from ._node import Address, Attempt, Node
from ._settings import Endpoint

SLOTS = 16384

# How many guarded calls are under way on a group at once. Each takes a connection, and
# a burst of them would otherwise leave no socket for a renewal.
_MAX_GUARDED = 32


def slot_of(name: str) -> int:
    """Hash a lock's name as Redis Cluster does a key. If it has a {tag}, only that counts."""
    (whole,) = encode(name)
    tag, closing, _ = whole.partition(b"{")[2].partition(b"}")
    return binascii.crc_hqx(tag if tag and closing else whole, 0) % SLOTS


@dataclass(frozen=True)
class Listing:
    """A shard as a map has it."""

    addresses: list[Address]
    slots: list[range]


class Group:
    """Some nodes that can stand in for each other."""

    def __init__(self, nodes: list[Node], preferred: Node | None = None) -> None:
        self.nodes = nodes
        self.preferred = preferred if preferred and preferred in nodes else nodes[0]
        self.served_at = -math.inf
        # One of them has failed or redirected a call since the last map.
        self.is_doubted = False
        # Held by the waiter that is probing the preferred node for them all.
        self.probing = asyncio.Lock()
        self.guarded = asyncio.Semaphore(_MAX_GUARDED)

    def in_order(self) -> list[Node]:
        """Return the nodes in the order in which to ask them."""
        first = self.nodes.index(self.preferred)
        return self.nodes[first:] + self.nodes[:first]


class Topology:
    def __init__(self, seeds: Sequence[Endpoint], new_node: Callable[[Endpoint], Node]) -> None:
        self._new_node = new_node
        self._seeds = [new_node(endpoint) for endpoint in seeds]
        self._known = list(self._seeds)  # every node so far
        # The seeds and the shards' members. They serve the slots that have no known owner.
        self._all = Group(self._seeds)
        self._shards: list[Group] = []
        self._owners: dict[int, Group] = {}
        self._watches: dict[int, tuple[Node, asyncio.Future[None]]] = {}
        # Asks for a new map.
        self.stale = asyncio.Event()

    def to_lock(self, name: str) -> "Route":
        return Route(self, slot_of(name))

    def to_any(self) -> "Route":
        return Route(self, fixed=self._all)

    def to_map(self) -> "Route":
        """Return where to ask for a map. One node's may be old, so each call has another order."""
        nodes = self._all.in_order()
        if self._shards:
            random.shuffle(nodes)
        return Route(self, fixed=Group(nodes))

    def owner(self, slot: int) -> Group:
        return self._owners.get(slot, self._all)

    def watch(self, slot: int) -> asyncio.Future[None]:
        """Return a future that is done when the slot has another preferred node."""
        if slot not in self._watches:
            self._watches[slot] = self.owner(slot).preferred, asyncio.get_running_loop().create_future()
        return self._watches[slot][1]

    def prefer(self, group: Group, node: Node) -> None:
        if node is not group.preferred:
            group.preferred = node
            self._announce()

    def doubt(self, node: Node) -> None:
        if shard := self._shard_with(node):
            shard.is_doubted = True
        self.stale.set()

    def redirect(self, slot: int, address: Address) -> None:
        """Give a slot to the shard of a node. Until a map has that node, it is a shard by itself."""
        owner = self._shard_with(self._node_at(address))
        if not owner:
            owner = self._shard_of([address])
            self._set_shards([*self._shards, owner])
        self._owners[slot] = owner
        self._announce()

    def adopt(self, listings: list[Listing]) -> list["Route"]:
        """Take on a map, and return a route to each of its shards.

        It may be from a node that is cut off, so it takes no slot from a shard that has given no cause for doubt.
        """
        shards = [self._shard_of(listing.addresses) for listing in listings]
        for old in self._shards:
            old.is_doubted = old.is_doubted or old not in shards
        self._drop_doubted()
        self._set_shards(shards)
        for shard, listing in zip(shards, listings, strict=True):
            for slots in listing.slots:
                self._owners.update((slot, shard) for slot in slots if slot not in self._owners)
        self._announce()
        return [Route(self, fixed=shard) for shard in shards]

    def forget_doubted(self) -> None:
        """Stand in for `adopt` when no map can be had. MOVED then leads to each slot anew."""
        self._drop_doubted()
        self._announce()

    def close(self) -> None:
        for node in self._known:
            node.close()

    def _drop_doubted(self) -> None:
        self._owners = {slot: owner for slot, owner in self._owners.items() if not owner.is_doubted}
        for shard in self._shards:
            shard.is_doubted = False

    def _shard_of(self, addresses: list[Address]) -> Group:
        """Return the shard that has just these members, or else a new one."""
        nodes = [self._node_at(address) for address in addresses]
        same = next((shard for shard in self._shards if set(shard.nodes) == set(nodes)), None)
        return same or Group(nodes, self._all.preferred)

    def _shard_with(self, node: Node) -> Group | None:
        return next((shard for shard in self._shards if node in shard.nodes), None)

    def _node_at(self, address: Address) -> Node:
        host, port = address
        for node in self._known:
            if (node.endpoint.host, node.endpoint.port) == address:
                return node
        self._known.append(self._new_node(replace(self._seeds[0].endpoint, host=host, port=port)))
        return self._known[-1]

    def _set_shards(self, shards: list[Group]) -> None:
        nodes = list(dict.fromkeys(self._seeds + [node for shard in shards for node in shard.nodes]))
        for gone in set(self._all.nodes).difference(nodes):
            gone.close()
        self._shards, self._all.nodes = shards, nodes
        if self._all.preferred not in nodes:
            self._all.preferred = nodes[0]

    def _announce(self) -> None:
        for slot, (node, moved) in list(self._watches.items()):
            if self.owner(slot).preferred is not node:
                del self._watches[slot]
                moved.set_result(None)


class Route:
    """Chooses the nodes for a call: those of whichever shard has a slot, or else of a fixed group."""

    def __init__(self, topology: Topology, slot: int = 0, fixed: Group | None = None) -> None:
        self._topology = topology
        self._slot = slot
        self._fixed = fixed

    @property
    def group(self) -> Group:
        return self._fixed or self._topology.owner(self._slot)

    @property
    def size(self) -> int:
        return len(self.group.nodes)

    @property
    def moved(self) -> asyncio.Future[None]:
        """Done when another node becomes the preferred one for the lock."""
        return self._topology.watch(self._slot)

    def served(self, node: Node) -> None:
        """Record that a node has answered a call."""
        if node in self.group.nodes:
            self._topology.prefer(self.group, node)
            self.group.served_at = time.monotonic()

    def served_within(self, seconds: float) -> bool:
        return time.monotonic() - self.group.served_at < seconds

    def failed(self, attempt: Attempt) -> None:
        """Follow an attempt's redirection, or else turn away from its node, unless another call already has."""
        group = self.group
        if not self.follow(attempt) and attempt.node is group.preferred:
            self._topology.prefer(group, group.in_order()[1 % self.size])
            group.served_at = -math.inf
        self.doubt(attempt.node)

    def follow(self, attempt: Attempt) -> bool:
        """Say whether an attempt was sent on to another shard, and take the route there."""
        if not attempt.moved_to or self._fixed:
            return False
        self._topology.redirect(self._slot, attempt.moved_to)
        return True

    def doubt(self, node: Node) -> None:
        """Ask for a new map, since a node has not served a lock. Its shard may be gone."""
        if not self._fixed:
            self._topology.doubt(node)
