"""The client for threads. Its work is done by the code of the asyncio client, on a loop of its own."""

import contextlib
import math
import os
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Sequence
from datetime import datetime
from typing import Self, TypeVar, Unpack

from . import _arguments as check
from . import _clock as clock
from . import _election, _guard, _history, _inspect
from ._acquire import acquire
from ._cluster import Cluster
from ._commands import Argument
from ._election import Leader
from ._errors import Closed
from ._grant import Grant
from ._history import DEFAULT_COUNT, LockEvent
from ._inspect import LockInfo
from ._lease import BaseLease
from ._loop import LoopThread
from ._replies import Reply
from ._request import DEFAULT_TTL, LockOptions, Request
from ._session import Session
from ._settings import ClientOptions, Settings

T = TypeVar("T")


class _Lost(threading.Event):
    """An event that looks at the clock whenever it is asked."""

    def __init__(self, grant: Grant) -> None:
        super().__init__()
        self._grant = grant
        grant.ended.add_done_callback(self._wake)

    def _wake(self, _: object) -> None:
        self.set()

    def is_set(self) -> bool:
        return self._grant.ending is not None or super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self.is_set():
            left = deadline - time.monotonic()
            if not left > 0:
                return False
            super().wait(min(left, self._grant.remaining, clock.POLL_EVERY))
        return True


class Lease(BaseLease):
    """A held lock, which renews itself until it is released. Any number of threads may use one.

    Leaving its `with` block releases it, and raises LockLost if it was lost meanwhile.
    """

    lost: threading.Event
    """Set before the lease can have ended, once it is known to be broken, and at its release."""

    def __init__(self, grant: Grant, loop: LoopThread) -> None:
        super().__init__(grant)
        self._loop = loop
        self.lost = _Lost(grant)

    def __enter__(self) -> Self:
        self._grant.enter()
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        with self._grant.leaving(failure):
            self.release()

    def do(self, *command: Argument) -> Reply:
        """Run one data command or script, only if the lease holds its lock at that instant.

        It raises Fenced or Unavailable if the command was not run, and Uncertain if it may have
        been: it is never sent twice. The reply is shaped as redis-py shapes that command's.
        """
        return self._guarded(lambda: _guard.do(self._grant, command))

    def transaction(self, *commands: Sequence[Argument]) -> list[Reply]:
        """Run several commands in one step, as `do` runs one, and return their replies.

        If a command fails as it runs, its error is raised. As in Redis, the others have still been applied.
        """
        return self._guarded(lambda: _guard.transaction(self._grant, commands))

    def attach(self, *keys: Argument) -> int:
        """Have keys deleted when the grant ends, however it ends, and return how many of them exist."""
        return self._guarded(lambda: _guard.attach(self._grant, keys))

    def put(self, key: Argument, value: Argument) -> None:
        """Set a key and attach it in one step, so that a crash cannot leave it behind."""
        self._guarded(lambda: _guard.put(self._grant, key, value))

    def release(self, *, after: float = 0) -> None:
        """Set `lost` and give the lock up. Later calls do nothing, and give the same result.

        It raises LockLost if the lease is known to have ended before. After Unavailable the lease
        runs out by itself. With `after`, the lock stays taken for that many seconds more, though
        the call returns at once and the process may exit.
        """
        check.seconds("after", after)
        try:
            self._loop.run(lambda: self._grant.release(after))
        except Closed:
            self._grant.raise_if_lost()

    def _guarded(self, work: Callable[[], Awaitable[T]]) -> T:
        self._grant.check()
        return self._loop.run(work)


class Leadership(Lease):
    """The lease of an elected leader, which leads until `lost` is set."""

    def resign(self) -> None:
        """Hand over to the candidate that has waited longest."""
        self.release()


LeaseT = TypeVar("LeaseT", bound=Lease)


class _Runner:
    """Runs a client's calls on the loop of the current process."""

    def __init__(self, settings: Settings) -> None:
        self._session = Session(settings)
        self._loops: dict[int, LoopThread] = {}

    @property
    def loop(self) -> LoopThread:
        return self._loops.get(os.getpid()) or self._loops.setdefault(os.getpid(), LoopThread())

    def connect(self) -> Cluster:
        return self.loop.run(self._session.connect)

    def call(self, work: Callable[[Cluster], Awaitable[T]]) -> T:
        async def connected() -> T:
            return await work(await self._session.connect())

        return self.loop.run(connected)

    def take(self, kind: type[LeaseT], request: Request) -> LeaseT:
        loop = self.loop
        grants: list[Grant] = []

        async def taking() -> LeaseT:
            grants.append(await acquire(await self._session.connect(), request))
            return kind(grants[0], loop)

        return loop.run(taking, undo=lambda _: grants[0].release())

    def close(self) -> None:
        self.loop.stop(self._session.close)


class Election:
    """Chooses one leader among the processes that campaign under its name."""

    def __init__(self, runner: _Runner, name: str) -> None:
        self._runner = runner
        self._name = check.text("name", name)

    def campaign(self, value: str, *, ttl: float = DEFAULT_TTL, wait: float | None = None) -> Leadership:
        """Wait until this process leads. The value tells the others who does, such as by its address."""
        return self._runner.take(Leadership, _election.candidacy(self._name, value, ttl, wait))

    def leader(self) -> Leader | None:
        """Return who leads now."""
        return self._runner.call(lambda cluster: _election.leader(cluster, self._name))

    def observe(self) -> Generator[Leader | None, None, None]:
        """Yield who leads now, and then each change, until the client is closed.

        It waits out outages, and may skip a leader that is soon replaced.
        """
        loop = self._runner.loop
        # The loop closes this generator when it is dropped.
        leaders: AsyncGenerator[Leader | None, None] = _election.observe(self._runner.connect(), self._name)
        with contextlib.suppress(StopAsyncIteration, Closed):
            while True:
                yield loop.run(leaders.__anext__)


class Client:
    """A connection to a cluster. Any number of threads may use one, and so may a forked child.

    `addrs` are the nodes, each as HOST:PORT or as a URL such as rediss://user:password@host:6379/0,
    in a list or in one string with commas. Name them all: the client moves only among these, and
    starts with the first. It connects when its `with` block begins, or else at its first call.
    """

    def __init__(self, addrs: str | Iterable[str], **options: Unpack[ClientOptions]) -> None:
        self._runner = _Runner(Settings(addrs, options))

    def __enter__(self) -> Self:
        try:
            self._runner.connect()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def lock(self, name: str | Iterable[str], **options: Unpack[LockOptions]) -> Lease:
        """Wait for a lock, and return its lease. Use that in `with`, or call its `release`.

        It raises NotAcquired when `wait` runs out. Several names are taken all at once, under
        one token, and cannot deadlock. Their lease is lost if any one of them is.
        """
        return self._runner.take(Lease, Request(name, options))

    def election(self, name: str) -> Election:
        """Return the election of a name."""
        return Election(self._runner, name)

    def info(self, name: str) -> LockInfo | None:
        """Tell who holds a lock and who waits for it, or return None if it is free."""
        return self._runner.call(lambda cluster: _inspect.info(cluster, name))

    def names(self, pattern: str = "*") -> list[str]:
        """Return, sorted, the locks in use that match a glob pattern."""
        return self._runner.call(lambda cluster: _inspect.names(cluster, pattern))

    def history(
        self, pattern: str = "*", *, since: datetime | None = None, count: int = DEFAULT_COUNT
    ) -> list[LockEvent]:
        """Return the latest grants and endings of the locks that match a glob pattern, newest first."""
        return self._runner.call(lambda cluster: _history.history(cluster, pattern, since, count))

    def break_lock(self, name: str, *, token: int | None = None) -> int:
        """End every grant of a lock, or only one, and return how many there were.

        The next waiter is granted at once, while the old holders may still be at work.
        It can raise Uncertain, since a second try could end that waiter's grant.
        """
        return self._runner.call(lambda cluster: _inspect.break_lock(cluster, name, token))

    def close(self) -> None:
        """End all calls, and count all leases as lost.

        No lock is released, since the work under one may not have stopped yet: each runs out by itself.
        """
        self._runner.close()
