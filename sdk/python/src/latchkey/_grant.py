"""Keeps a lock that has been granted: renews it, knows when it has ended, and releases it."""

import asyncio
import contextlib
import enum
import logging
from collections.abc import Iterator

from redis import RedisError, ResponseError

from . import _clock as clock
from ._cluster import CLEANUP_TIMEOUT, Cluster
from ._errors import Closed, Error, Fenced, LockLost
from ._events import MISSED, follow
from ._request import Request, millis
from ._retry import HEDGE_DELAY, Answer, retry

_log = logging.getLogger("latchkey")


class Ending(enum.Enum):
    RELEASED = "was released"
    NOT_RENEWED = "was lost: its lease could not be renewed in time"
    TAKEN = "was lost: it was broken, or its lease ran out"
    CLOSED = "was lost: the client was closed"
    INHERITED = "was lost: it belongs to the process that this one was forked from"


async def renew(cluster: Cluster, request: Request, token: int) -> float | None:
    """Return a time from which every lock of a request is held for its TTL, or None if one is lost."""
    hedge_delay = min(HEDGE_DELAY, request.ttl / 10)  # gets past two silent nodes, however short the lease
    sent = []
    for name in request.names:
        answer = await retry(cluster, request.renew(name, request.ttl), hedge_delay=hedge_delay)
        if answer.value != token:  # another token is a later grant, to an acquire that was held up on its way
            return None
        sent.append(answer.began)
    return sent[0]


class Grant:
    """What stands behind a lease of either client.

    Any thread may use `ending`, `remaining`, `check`, `raise_if_lost` and `enter`. The rest is for the event loop.
    """

    def __init__(self, cluster: Cluster, request: Request, token: int, began: float) -> None:
        cluster.check()
        self.cluster = cluster
        self.request = request
        self.token = token
        self.ended: asyncio.Future[None] = cluster.loop.create_future()
        self._expiry = began + request.trusted
        # The first one counts. Appending is atomic, so no thread, signal handler or forked child needs a lock.
        self._endings: list[Ending] = []
        self._entered = False
        self._doubt = asyncio.Event()  # asks for a renewal now
        self._renewing = asyncio.Lock()
        self._releasing: asyncio.Task[None] | None = None
        self._timer = cluster.loop.call_soon(self._watch_clock)
        self._tasks = [cluster.spawn(self._keep(began))]
        if request.watch_breaks:
            self._tasks.append(cluster.spawn(follow(cluster, request.names, self._on_event)))
        cluster.ended.add_done_callback(self._on_close)

    @property
    def ending(self) -> Ending | None:
        """Why the lease is over, if it is.

        This looks at the clock: after a pause, the holder may well run before the timer does.
        """
        if not self._endings:
            if self.cluster.is_inherited:
                self._endings.append(Ending.INHERITED)
            elif self.cluster.ended.done():
                self._endings.append(Ending.CLOSED)
            elif clock.now() >= self._expiry:
                self._endings.append(Ending.NOT_RENEWED)
        return self._endings[0] if self._endings else None

    @property
    def remaining(self) -> float:
        return 0 if self.ending else max(self._expiry - clock.now(), 0)

    def check(self) -> None:
        if ending := self.ending:
            raise Fenced(f"{self.request} {ending.value}")

    def raise_if_lost(self) -> None:
        if (ending := self.ending) and ending is not Ending.RELEASED:
            raise LockLost(f"{self.request} {ending.value}")

    def enter(self) -> None:
        """Check that a `with` block may begin."""
        if self._entered or self.ending is Ending.RELEASED:
            raise RuntimeError(f"this lease of {self.request} has been used: each block needs its own call of lock()")
        self._entered = True
        self.raise_if_lost()

    @contextlib.contextmanager
    def leaving(self, failure: BaseException | None) -> Iterator[None]:
        """Decide what the release at the end of a `with` block raises. It never hides the block's own failure."""
        try:
            yield
        except LockLost:
            if failure is None:
                raise
        except (Error, RedisError) as error:  # the block had the lock throughout, so its work stands
            _log.warning("%s was not released, and is left to run out: %s", self.request, error)

    def end(self, ending: Ending) -> None:
        if not self.ending:
            self._endings.append(ending)
        if not self.ended.done():
            self.ended.set_result(None)
            self.cluster.ended.remove_done_callback(self._on_close)
            self._timer.cancel()
            for task in self._tasks:
                task.cancel()

    async def release(self, after: float = 0) -> None:
        """Release once, and to the end even if the caller is cancelled. Later calls give the same result."""
        if self.cluster.is_inherited or (self.cluster.ended.done() and not self._releasing):
            self.raise_if_lost()
            return
        if not self._releasing:
            if not after:
                self.end(Ending.RELEASED)
            self._releasing = self.cluster.clean_up(self._release(after))
        await asyncio.shield(self._releasing)

    async def _release(self, after: float) -> None:
        # A renewal that arrived after a delayed release would make the lease its
        # full length again. So one that is under way must finish first.
        async with self._renewing:
            self.end(Ending.RELEASED)
        if self.ending is not Ending.RELEASED:
            # Something may be left to give back, but the news of the loss must not wait long for that.
            with contextlib.suppress(Error, RedisError, TimeoutError):
                async with asyncio.timeout(CLEANUP_TIMEOUT):
                    await self._release_all(after)
            self.raise_if_lost()
        elif not await self._release_all(after):
            self._endings[0] = Ending.TAKEN
            self.raise_if_lost()

    async def _release_all(self, after: float) -> bool:
        """Return False if one of the locks turns out to have been lost."""
        answers = [await self._release_one(name, after) for name in self.request.names]
        return all(answer.value or answer.resent for answer in answers)

    async def _release_one(self, name: str, after: float) -> Answer:
        if not after:
            return await retry(self.cluster, self.request.release(name, "TOKEN", self.token))
        try:
            return await retry(self.cluster, self.request.release(name, "TOKEN", self.token, "AFTER", millis(after)))
        except ResponseError as error:
            if not str(error).startswith("syntax error"):
                raise
        return await retry(self.cluster, self.request.renew(name, after))  # the cluster is at level 1

    async def _keep(self, began: float) -> None:
        failures = 0
        while True:
            await self._wait_until(began + self.request.renew_every)
            if self.ending:
                return
            try:
                async with self._renewing:
                    sent = await renew(self.cluster, self.request, self.token)
            except Closed:
                return
            except (Error, RedisError):
                await asyncio.sleep(clock.backoff(failures))
                failures += 1
                self._doubt.set()
                continue
            if sent is None:
                self.end(Ending.TAKEN)
            elif not self.ending:  # a lease that has once looked over stays over
                began, failures = sent, 0
                self._expiry = sent + self.request.trusted

    async def _wait_until(self, due: float) -> None:
        while clock.now() < due and not self._doubt.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(clock.next_look(due)):
                    await self._doubt.wait()
        self._doubt.clear()

    def _watch_clock(self) -> None:
        if ending := self.ending:
            self.end(ending)
        else:
            self._timer = self.cluster.loop.call_later(clock.next_look(self._expiry), self._watch_clock)

    def _on_event(self, event: bytes) -> None:
        """Let a renewal find out the truth whenever a break may have come."""
        if event == MISSED or event.startswith(b"broken %d " % self.token):
            self._doubt.set()

    def _on_close(self, _: object) -> None:
        self.end(Ending.CLOSED)
