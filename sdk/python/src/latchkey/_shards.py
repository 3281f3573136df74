"""Learns the map of the shards, and reads from all of them."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis import RedisError

from ._cluster import Cluster
from ._commands import Argument, Call, Value, encode, fields, items, number, text
from ._errors import Closed, Error
from ._retry import retry
from ._topology import SLOTS, Listing, Route

T = TypeVar("T")

# A client of shards asks for their map this often, so that it knows of the new ones before the old ones are stopped.
_MAP_EVERY = 10.0
# When calls fail it asks sooner, but this far apart.
_MAP_PAUSE = 0.25


async def keep_map(cluster: Cluster) -> None:
    """Run from when the cluster is found to be a shard."""
    topology = cluster.topology
    while True:
        topology.stale.clear()
        try:
            await _fetch_map(cluster)
        except Closed:
            return
        except (Error, RedisError):
            topology.forget_doubted()
        finally:
            cluster.mapped.set()
        await asyncio.sleep(_MAP_PAUSE)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MAP_EVERY):
                await topology.stale.wait()


async def _fetch_map(cluster: Cluster) -> list[Route]:
    """Return a route to each shard."""
    answer = await retry(cluster, Call.of("CLUSTER", "SHARDS"), to=cluster.topology.to_map())
    if not answer.value:  # the first shard has yet to describe itself
        return [cluster.topology.to_any()]
    return cluster.topology.adopt([_listing(fields(shard)) for shard in items(answer.value)])


def _listing(shard: dict[str, Value]) -> Listing:
    bounds = [number(bound) for bound in items(shard["slots"])]
    return Listing(
        addresses=[(text(node["endpoint"]), number(node["port"])) for node in map(fields, items(shard["nodes"]))],
        slots=[range(SLOTS)[first : last + 1] for first, last in zip(bounds[::2], bounds[1::2], strict=True)],
    )


async def gather(cluster: Cluster, read: Callable[[Route], Awaitable[list[T]]]) -> list[T]:
    """Join what each shard has. The calls of `read` must be by `survey`."""
    if not cluster.deployment_id:
        found = await read(cluster.topology.to_any())
        if not cluster.deployment_id:
            return found
    return [item for shard in await _fetch_map(cluster) for item in await read(shard)]


async def survey(cluster: Cluster, to: Route, *arguments: Argument) -> Value:
    """Send a command that names no lock. No MOVED would show that it has covered only one shard."""
    return (await retry(cluster, Call((encode(*arguments),), identifies=True), to=to)).value
