"""How a call goes from node to node."""

import asyncio
import collections
import itertools
import math
import time
from dataclasses import dataclass
from typing import Protocol, Self

from . import _clock as clock
from ._cluster import Cluster
from ._commands import Call, Value
from ._errors import Unavailable, Uncertain
from ._node import Attempt, Node
from ._topology import Route

# How long a node has to answer before the next is asked as well. It lets a waiter get past
# two silent nodes in the 2 s after which the cluster drops a silent node's waiters.
HEDGE_DELAY = 0.3


class Scope(Protocol):
    """What a call cannot outlast: the client, or a lease."""

    ended: asyncio.Future[None]

    def check(self) -> None:
        """Raise if the scope has ended."""


@dataclass(frozen=True)
class Answer:
    value: Value
    began: float  # no later than the sending, so a lease is safely counted from it
    resent: bool  # another attempt may have taken effect first


class Race:
    """The attempts at one call, which all end with it.

    A slow one is never given up for a later one, since the cluster as a whole may be slow.
    """

    def __init__(self, cluster: Cluster, scope: Scope) -> None:
        self.started = 0
        self._cluster = cluster
        self._scope = scope
        self._running: dict[Attempt, asyncio.Task[None]] = {}
        self._failures: dict[Node, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        for attempt in list(self._running):
            self.hang_up(attempt)

    def has_sent_attempts(self) -> bool:
        """Say whether a node has yet to reply to an attempt that was sent."""
        return any(attempt.is_sent and not task.done() for attempt, task in self._running.items())

    def start(self, node: Node, call: Call) -> Attempt:
        self._scope.check()
        attempt = Attempt(node, call)
        self._running[attempt] = self._cluster.spawn(attempt.run())
        self.started += 1
        return attempt

    def hang_up(self, attempt: Attempt) -> None:
        if task := self._running.pop(attempt, None):
            task.cancel()

    async def wait(self, until: float, *events: asyncio.Future[None]) -> Attempt | None:
        """Return an attempt that has finished, or None at a time, at an event, or when the scope ends."""
        await asyncio.wait(
            [*self._running.values(), self._scope.ended, *events],
            timeout=until - time.monotonic(),
            return_when=asyncio.FIRST_COMPLETED,
        )
        for attempt, task in list(self._running.items()):
            if task.cancelled():  # with the client, or with all of the loop's tasks
                del self._running[attempt]
            elif task.done():
                del self._running[attempt]
                task.result()
                if not attempt.is_answered:
                    self._failures[attempt.node] = attempt.failure
                return attempt
        return None

    def unavailable(self) -> Unavailable:
        reasons = "; ".join(sorted(self._failures.values()))
        return Unavailable(f"no node is available ({reasons})" if reasons else "no node answered in time")


async def retry(
    cluster: Cluster,
    call: Call,
    *,
    to: Route | None = None,
    scope: Scope | None = None,
    hedge_delay: float = HEDGE_DELAY,
    one_round: bool = False,
) -> Answer:
    """Send a call that is safe to repeat to one node after another, until one answers.

    With one_round, give up once every node has failed, unless one is still starting or has no leader.
    """
    scope = scope or cluster
    route, failed, redirected = to or cluster.route(call), 0, 0
    asked: collections.Counter[Node] = collections.Counter()
    latest: Node | None = None
    next_start = time.monotonic()
    deadline = next_start + cluster.settings.timeout
    with Race(cluster, scope) as race:
        while time.monotonic() < deadline:
            scope.check()
            may_start = not one_round or race.started < route.size
            if may_start and time.monotonic() >= next_start:
                if latest:
                    route.doubt(latest)
                latest = min(route.group.in_order(), key=asked.__getitem__)
                asked[latest] += 1
                race.start(latest, call)
                silent_rounds = (race.started - failed - 1) // route.size
                next_start = time.monotonic() + hedge_delay * (1 << min(silent_rounds, 8))
            attempt = await race.wait(min(next_start if may_start else math.inf, deadline))
            if attempt is None:
                continue
            if attempt.is_answered:
                route.served(attempt.node)
                cluster.has_answered = True
                return Answer(attempt.result(), attempt.began, resent=race.started - redirected > 1)
            failed += 1
            redirected += attempt.is_redirected
            route.follow(attempt)
            one_round = one_round and not attempt.may_pass
            if one_round and failed >= route.size:
                break
            next_start = time.monotonic() + clock.backoff(failed // route.size)
        raise race.unavailable()


async def once(cluster: Cluster, call: Call, *, scope: Scope | None = None) -> Value:
    """Send a call that is not safe to repeat.

    It goes on to another node only if it has not left this process, or a node has said that it was not applied.
    """
    scope = scope or cluster
    route = cluster.route(call)
    deadline = time.monotonic() + cluster.settings.timeout
    with Race(cluster, scope) as race:
        for failed in itertools.count():
            began = time.monotonic()
            attempt = race.start(route.group.preferred, call)
            if not await race.wait(deadline, route.moved) and attempt.is_sent:
                await race.wait(deadline)
            race.hang_up(attempt)
            if attempt.is_answered:
                route.served(attempt.node)
                return attempt.result()
            route.failed(attempt)
            if attempt.is_sent and not attempt.is_unapplied:
                raise Uncertain(f"the command may or may not take effect ({attempt.failure})")
            scope.check()
            # The next node will take as long to give up. To cut that try short would turn
            # a sure failure into an unknown outcome.
            needed = time.monotonic() - began if attempt.is_unapplied else 0
            pause = clock.backoff(failed // route.size)
            if time.monotonic() + pause + needed >= deadline:
                break
            await asyncio.sleep(pause)
        raise race.unavailable()
