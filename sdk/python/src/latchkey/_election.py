"""An election is an exclusive lock, whose note says who leads."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from . import _arguments as check
from ._cluster import Cluster
from ._errors import Closed, Unavailable
from ._events import follow
from ._inspect import info
from ._request import Request

# Bounds how long an observer trusts a node that says nothing.
_RECHECK_EVERY = 1.0


@dataclass(frozen=True)
class Leader:
    """Who leads."""

    value: str
    """What the leader campaigned with, such as its address."""
    token: int
    """Higher for each new leader."""


def candidacy(name: str, value: str, ttl: float, wait: float | None) -> Request:
    return Request(name, {"ttl": ttl, "wait": wait, "note": check.text("value", value), "watch_breaks": True})


async def leader(cluster: Cluster, name: str) -> Leader | None:
    lock = await info(cluster, name)
    return Leader(lock.holders[0].note, lock.holders[0].token) if lock and lock.holders else None


async def observe(cluster: Cluster, name: str) -> AsyncGenerator[Leader | None, None]:
    changed = asyncio.Event()
    following = cluster.spawn(follow(cluster, [name], lambda _: changed.set()))
    following.add_done_callback(lambda _: changed.set())  # it ends with the client
    last: Leader | None = Leader("", -1)  # unlike any, so that the first is always yielded
    try:
        while True:
            changed.clear()
            try:
                current = await leader(cluster, name)
            except Unavailable:
                continue
            except Closed:
                return
            if current != last:
                last = current
                yield current
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK_EVERY):
                    await changed.wait()
    finally:
        following.cancel()
