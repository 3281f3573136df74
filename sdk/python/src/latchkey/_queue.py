"""Waits in a lock's queue, and keeps the place through the loss of a node."""

import asyncio
import collections
import contextlib
import math
import time

from redis import RedisError

from . import _clock as clock
from ._cluster import CLEANUP_TIMEOUT, Cluster
from ._commands import Call
from ._connection import KEEP_ALIVE_EVERY
from ._errors import Error, NotAcquired
from ._node import Attempt
from ._request import Request
from ._retry import Race, retry

# How often a waiter makes sure that its node still serves.
_PROBE_EVERY = 0.4
# Bounds the sockets of a waiter whose attempts are dropped silently. It is more than
# one, as the place stays with an attempt if the next is lost.
_OPEN_ROUNDS = 4
# How long a waiter that withdraws gives its attempts to end, before it releases again.
_RELEASE_EVERY = 0.1


class Waiter:
    """Asks for a lock again every few seconds, and whenever the client moves to another node or shard.

    Each attempt takes over the place of the one before, which stays open meanwhile:
    hanging up would give that place away.
    """

    def __init__(self, cluster: Cluster, request: Request, wait_end: float) -> None:
        self._cluster = cluster
        self._request = request
        self._route = cluster.topology.to_lock(request.names[0])
        self._wait_end = wait_end
        self._race = Race(cluster, cluster)
        self._rounds: collections.deque[list[Attempt]] = collections.deque([[]])
        self._setbacks = 0
        # The only attempt got nil or an error, which leaves neither a place nor a grant.
        self._was_refused = False
        # Done, and replaced, each time that the probe finds the client on a node that serves.
        self._serving: asyncio.Future[None] = cluster.loop.create_future()

    async def wait(self) -> Attempt:
        """Return the attempt that was granted. If this fails or is cancelled, call `withdraw`."""
        self._cluster.check()
        probing = self._cluster.spawn(self._probe())
        try:
            granted = await self._wait()
        finally:
            probing.cancel()
        self._race.end()
        return granted

    async def withdraw(self) -> None:
        """Give up the place, or a grant whose reply was on its way.

        A release can overtake an attempt, which is then granted after all. So the attempts stay open, and
        the last release follows their replies. If time runs out first, hanging up has the node cancel
        them, or at worst the lease runs out.
        """
        with self._race, contextlib.suppress(Error, RedisError, TimeoutError):
            async with asyncio.timeout(CLEANUP_TIMEOUT):
                while self._race.has_sent_attempts():
                    await self._release()
                    await self._race.wait(time.monotonic() + _RELEASE_EVERY)
                self._race.end()
                if not self._was_refused:
                    await self._release()

    async def _release(self) -> None:
        for name in self._request.names:
            await retry(self._cluster, self._request.release(name))

    async def _wait(self) -> Attempt:
        cluster = self._cluster
        deadline = max(self._wait_end, time.monotonic()) + cluster.settings.timeout
        latest, moved, next_start = self._ask(), self._route.moved, math.inf
        while time.monotonic() < deadline:
            serving = self._serving
            attempt = await self._race.wait(min(next_start, deadline), moved, serving)
            cluster.check()
            if attempt and attempt.is_answered and self._settles(attempt):
                return attempt
            if attempt is latest:
                next_start = time.monotonic() + self._pause_after(attempt)
                moved = self._route.moved
            elif serving.done() and next_start == math.inf and clock.now() - latest.began >= KEEP_ALIVE_EVERY:
                # An attempt that meets an outage is cancelled by its node, and the place
                # with it. So the time to ask again is just after the cluster has answered.
                self._begin_round()
                next_start = time.monotonic()
            if moved.done() or time.monotonic() >= next_start:
                latest, moved, next_start = self._ask(), self._route.moved, math.inf
        raise self._race.unavailable()

    def _ask(self) -> Attempt:
        call = self._request.acquire(self._wait_end - time.monotonic())
        attempt = self._race.start(self._route.group.preferred, call)
        self._rounds[-1].append(attempt)
        self._was_refused = False
        return attempt

    def _settles(self, attempt: Attempt) -> bool:
        """Say whether an answer is a grant. An error reply is raised."""
        self._was_refused = self._race.started == 1 and attempt.value is None
        return attempt.result() is not None

    def _pause_after(self, attempt: Attempt) -> float:
        """Return how long to wait after the latest attempt has come to nothing, unless that is final."""
        if not attempt.is_answered:
            self._route.failed(attempt)
        elif time.monotonic() >= self._wait_end:
            raise NotAcquired(f"{self._request} is held")
        # A nil before the end of the wait means that a delayed attempt has taken the place over.
        self._rounds[-1].remove(attempt)
        self._setbacks += 1
        return clock.backoff((self._setbacks - 1) // self._route.size)

    def _begin_round(self) -> None:
        if len(self._rounds) == _OPEN_ROUNDS:
            for attempt in self._rounds.popleft():
                self._race.hang_up(attempt)
        self._rounds.append([])
        self._setbacks = 0

    async def _probe(self) -> None:
        """Keep the client on a node that can reach the leader.

        A node that is paused or cut off closes no connection, so only a confirmed read finds it out.
        """
        route = self._route
        while True:
            await asyncio.sleep(_PROBE_EVERY)
            async with route.group.probing:
                if not route.served_within(_PROBE_EVERY / 2):
                    with contextlib.suppress(Error, RedisError):  # even an error reply shows a node that serves
                        await retry(self._cluster, Call.on("LOCK.CHECK", self._request.names[0], 0))
            if route.served_within(_PROBE_EVERY / 2):
                self._serving.set_result(None)
                self._serving = self._cluster.loop.create_future()
