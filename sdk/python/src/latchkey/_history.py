"""Who held which lock, when, and how it ended."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from . import _arguments as check
from ._cluster import Cluster
from ._commands import Argument, Value, fields, items, number, text
from ._shards import gather, survey
from ._topology import Route

DEFAULT_COUNT = 100

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True)
class LockEvent:
    """A grant of a lock, or the end of one."""

    time: datetime
    """By the cluster's clock, in UTC."""
    event: str
    """One of "granted", "released", "expired" and "broken"."""
    name: str
    token: int
    owner: str
    note: str
    user: str
    """The user of the call that caused it. An expiry has none."""
    address: str
    """The address of the call that caused it. An expiry has none."""


async def history(cluster: Cluster, pattern: str, since: datetime | None, count: int) -> list[LockEvent]:
    options: list[Argument] = ["MATCH", check.text("pattern", pattern), "COUNT", check.positive("count", count)]
    if since is not None:
        options += ["SINCE", _unix_millis(since)]

    async def read(shard: Route) -> list[LockEvent]:
        return [_event(fields(event)) for event in items(await survey(cluster, shard, "LOCK.HISTORY", *options))]

    events = await gather(cluster, read)
    if cluster.deployment_id:
        events.sort(key=lambda event: event.time, reverse=True)
    return events[:count]


def _unix_millis(since: object) -> int:
    if not isinstance(since, datetime):
        raise TypeError(f"since is {since!r}: expected a datetime")
    return max((since.astimezone(UTC) - _EPOCH) // _MILLISECOND, 0)


def _event(event: dict[str, Value]) -> LockEvent:
    return LockEvent(
        time=_EPOCH + number(event["time"]) * _MILLISECOND,
        event=text(event["event"]),
        name=text(event["name"]),
        token=number(event["token"]),
        owner=text(event["owner"]),
        note=text(event["note"]),
        user=text(event["user"]),
        address=text(event["address"]),
    )
