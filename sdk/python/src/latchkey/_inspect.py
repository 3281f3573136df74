"""Looks at locks, and breaks them."""

from dataclasses import dataclass

from . import _arguments as check
from ._cluster import Cluster
from ._commands import Call, Value, fields, items, number, text
from ._retry import once, retry
from ._shards import gather, survey
from ._topology import Route

_PAGE_SIZE = 1000


@dataclass(frozen=True)
class Holder:
    """One grant of a lock."""

    owner: str
    note: str
    token: int
    ttl: float
    """The seconds that are left of the lease."""
    held: float
    """The seconds since the grant."""
    holds: int
    """The number of the owner's entries into the lock."""


@dataclass(frozen=True)
class Waiter:
    """One place in a lock's queue."""

    owner: str
    note: str
    mode: str
    waited: float


@dataclass(frozen=True)
class LockInfo:
    """A lock that is in use."""

    mode: str
    """One of "exclusive", "shared" and "semaphore"."""
    limit: int | None
    holders: list[Holder]
    """Oldest first."""
    waiters: list[Waiter]
    """In the order of the queue."""


async def info(cluster: Cluster, name: str) -> LockInfo | None:
    answer = await retry(cluster, Call.on("LOCK.INFO", check.text("name", name)))
    if answer.value is None:
        return None
    lock = fields(answer.value)
    return LockInfo(
        mode=text(lock["mode"]),
        limit=None if lock["limit"] is None else number(lock["limit"]),
        holders=[_holder(fields(holder)) for holder in items(lock["holders"])],
        waiters=[_waiter(fields(waiter)) for waiter in items(lock["waiters"])],
    )


def _holder(holder: dict[str, Value]) -> Holder:
    return Holder(
        owner=text(holder["owner"]),
        note=text(holder["note"]),
        token=number(holder["token"]),
        ttl=number(holder["ttl"]) / 1000,
        held=number(holder["held"]) / 1000,
        holds=number(holder["holds"]),
    )


def _waiter(waiter: dict[str, Value]) -> Waiter:
    return Waiter(
        owner=text(waiter["owner"]),
        note=text(waiter["note"]),
        mode=text(waiter["mode"]),
        waited=number(waiter["waited"]) / 1000,
    )


async def names(cluster: Cluster, pattern: str) -> list[str]:
    check.text("pattern", pattern)
    return sorted(set(await gather(cluster, lambda shard: _scan(cluster, shard, pattern))))


async def _scan(cluster: Cluster, to: Route, pattern: str) -> list[str]:
    found: list[str] = []
    cursor = "0"
    while True:
        following, page = items(await survey(cluster, to, "LOCK.SCAN", cursor, "MATCH", pattern, "COUNT", _PAGE_SIZE))
        found += map(text, items(page))
        cursor = text(following)
        if cursor == "0":
            return found


async def break_lock(cluster: Cluster, name: str, token: int | None) -> int:
    only = () if token is None else ("TOKEN", check.positive("token", token))
    return number(await once(cluster, Call.on("LOCK.BREAK", check.text("name", name), *only)))
