"""Follows the events of locks, on whichever node the client is on for them. A shard hangs up when they leave it."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable

from redis import RedisError, ResponseError

from . import _clock as clock
from ._cluster import Cluster
from ._commands import encode
from ._connection import KEEP_ALIVE_EVERY, Connection
from ._node import Node

# Stands for whatever happened before a subscription began.
MISSED = b""


async def follow(cluster: Cluster, names: list[str], report: Callable[[bytes], None]) -> None:
    """Report events until cancelled."""
    route = cluster.topology.to_lock(names[0])
    for failures in itertools.count():
        if cluster.is_inherited:
            return
        listening = cluster.spawn(_listen(cluster, route.group.preferred, names, report))
        try:
            await asyncio.wait([listening, route.moved], return_when=asyncio.FIRST_COMPLETED)
        finally:
            listening.cancel()
        await asyncio.sleep(clock.backoff(failures))


async def _listen(cluster: Cluster, node: Node, names: list[str], report: Callable[[bytes], None]) -> None:
    """Report events until the connection fails."""
    try:
        with contextlib.closing(await node.dial()) as connection:
            await connection.send(encode("SUBSCRIBE", *(f"__lock__:{name}" for name in names)))
            pinging = cluster.spawn(_ping(connection))
            try:
                await _read(connection, report)
            finally:
                pinging.cancel()
    except ResponseError:  # the user may not subscribe, which is not likely to change soon
        await asyncio.sleep(KEEP_ALIVE_EVERY)
    except (OSError, RedisError):
        return


async def _read(connection: Connection, report: Callable[[bytes], None]) -> None:
    while True:
        async with asyncio.timeout(2 * KEEP_ALIVE_EVERY):
            received = await connection.receive()
        match received:
            case [b"message", _, bytes(event)]:
                report(event)
            case [b"subscribe", *_]:
                report(MISSED)


async def _ping(connection: Connection) -> None:
    """Keep a quiet connection from being dropped, and let the reader find out if it has been."""
    with contextlib.suppress(OSError, RedisError):
        while True:
            await asyncio.sleep(KEEP_ALIVE_EVERY)
            await connection.send(encode("PING"))
