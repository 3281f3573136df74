"""The client for asyncio.

    async with latchkey.asyncio.Client(["db1:6379", "db2:6379"]) as client:
        async with client.lock("invoices", ttl=10, wait=30) as lease:
            await lease.do("INCR", "last")

Its methods are those of `latchkey.Client`, which describes them in full.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Coroutine, Generator, Iterable, Sequence
from datetime import datetime
from typing import Generic, Literal, Self, TypeVar, Unpack

from . import _arguments as check
from . import _election, _guard, _history, _inspect
from ._acquire import acquire
from ._commands import Argument
from ._election import Leader
from ._grant import Ending, Grant
from ._history import DEFAULT_COUNT, LockEvent
from ._inspect import LockInfo
from ._lease import BaseLease
from ._replies import Reply
from ._request import DEFAULT_TTL, LockOptions, Request
from ._session import Session
from ._settings import ClientOptions, Settings

__all__ = ["Client", "Election", "Leadership", "Lease", "Pending"]


class _Lost(asyncio.Event):
    """An event that looks at the clock whenever it is asked."""

    def __init__(self, grant: Grant) -> None:
        super().__init__()
        self._grant = grant
        grant.ended.add_done_callback(lambda _: self.set())

    def is_set(self) -> bool:
        return self._grant.ending is not None or super().is_set()

    async def wait(self) -> Literal[True]:
        return self.is_set() or await super().wait()


class _Block:
    """Cancels a task when its lease is lost, in the way that asyncio.timeout does when its time is up."""

    def __init__(self, grant: Grant) -> None:
        task = asyncio.current_task()
        if task is None:
            raise RuntimeError("a lease's block must run in a task")
        self._grant = grant
        self._task = task
        self._cancels_before = task.cancelling()
        self._is_running = True
        self._has_cancelled = False
        grant.ended.add_done_callback(self._cancel)

    def _cancel(self, _: object) -> None:
        if self._is_running and self._grant.ending is not Ending.RELEASED:
            self._has_cancelled = self._task.cancel()

    def leave(self) -> bool:
        """Return whether the task was cancelled for the loss, and for nothing else."""
        self._is_running = False
        return self._has_cancelled and self._task.uncancel() <= self._cancels_before


class Lease(BaseLease):
    """A held lock, which renews itself until it is released.

    In `async with`, a loss cancels the block, and comes out of it as LockLost.
    """

    lost: asyncio.Event
    """Set before the lease can have ended, once it is known to be broken, and at its release."""

    _block: _Block

    def __init__(self, grant: Grant) -> None:
        super().__init__(grant)
        self.lost = _Lost(grant)

    async def __aenter__(self) -> Self:
        self._grant.enter()
        self._block = _Block(self._grant)
        return self

    async def __aexit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        if self._block.leave() and isinstance(failure, asyncio.CancelledError):
            failure = None
        with self._grant.leaving(failure):
            await self.release()

    async def do(self, *command: Argument) -> Reply:
        """Run one data command or script, only if the lease holds its lock at that instant."""
        return await _guard.do(self._grant, command)

    async def transaction(self, *commands: Sequence[Argument]) -> list[Reply]:
        """Run several commands in one step, only if the lease holds its lock at that instant."""
        return await _guard.transaction(self._grant, commands)

    async def attach(self, *keys: Argument) -> int:
        """Have keys deleted when the grant ends, and return how many of them exist."""
        return await _guard.attach(self._grant, keys)

    async def put(self, key: Argument, value: Argument) -> None:
        """Set a key and attach it, in one step."""
        await _guard.put(self._grant, key, value)

    async def release(self, *, after: float = 0) -> None:
        """Set `lost` and give the lock up. The release goes on even if the caller is cancelled."""
        await self._grant.release(check.seconds("after", after))


class Leadership(Lease):
    """The lease of an elected leader, which leads until `lost` is set."""

    async def resign(self) -> None:
        """Hand over to the candidate that has waited longest."""
        await self.release()


LeaseT = TypeVar("LeaseT", bound=Lease)


class Pending(Generic[LeaseT]):
    """A lease that is yet to be taken, by `async with` or by `await`. If that is cancelled, nothing is left behind."""

    _lease: LeaseT

    def __init__(self, taking: Coroutine[object, None, LeaseT]) -> None:
        self._taking = taking

    def __await__(self) -> Generator[object, None, LeaseT]:
        return self._taking.__await__()

    async def __aenter__(self) -> LeaseT:
        self._lease = await self._taking
        return await self._lease.__aenter__()

    async def __aexit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        await self._lease.__aexit__(kind, failure, traceback)


async def _take(kind: type[LeaseT], session: Session, request: Request) -> LeaseT:
    return kind(await acquire(await session.connect(), request))


class Election:
    """Chooses one leader among the processes that campaign under its name."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self._name = check.text("name", name)

    def campaign(self, value: str, *, ttl: float = DEFAULT_TTL, wait: float | None = None) -> Pending[Leadership]:
        """Wait until this process leads. The value tells the others who does."""
        return Pending(_take(Leadership, self._session, _election.candidacy(self._name, value, ttl, wait)))

    async def leader(self) -> Leader | None:
        """Return who leads now."""
        return await _election.leader(await self._session.connect(), self._name)

    async def observe(self) -> AsyncGenerator[Leader | None, None]:
        """Yield who leads now, and then each change, until the client is closed."""
        async with contextlib.aclosing(_election.observe(await self._session.connect(), self._name)) as leaders:
            async for leader in leaders:
                yield leader


class Client:
    """A connection to a cluster, for any number of tasks on one event loop. Leases are renewed on that loop."""

    def __init__(self, addrs: str | Iterable[str], **options: Unpack[ClientOptions]) -> None:
        self._session = Session(Settings(addrs, options))

    async def __aenter__(self) -> Self:
        await self._session.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def lock(self, name: str | Iterable[str], **options: Unpack[LockOptions]) -> Pending[Lease]:
        """Wait for a lock, or for several at once. Use the result in `async with`, or await it."""
        return Pending(_take(Lease, self._session, Request(name, options)))

    def election(self, name: str) -> Election:
        """Return the election of a name."""
        return Election(self._session, name)

    async def info(self, name: str) -> LockInfo | None:
        """Tell who holds a lock and who waits for it, or return None if it is free."""
        return await _inspect.info(await self._session.connect(), name)

    async def names(self, pattern: str = "*") -> list[str]:
        """Return, sorted, the locks in use that match a glob pattern."""
        return await _inspect.names(await self._session.connect(), pattern)

    async def history(
        self, pattern: str = "*", *, since: datetime | None = None, count: int = DEFAULT_COUNT
    ) -> list[LockEvent]:
        """Return the latest grants and endings of the locks that match a glob pattern, newest first."""
        return await _history.history(await self._session.connect(), pattern, since, count)

    async def break_lock(self, name: str, *, token: int | None = None) -> int:
        """End every grant of a lock, or only one, and return how many there were."""
        return await _inspect.break_lock(await self._session.connect(), name, token)

    async def close(self) -> None:
        """End all calls, and count all leases as lost. No lock is released: each runs out by itself."""
        await self._session.close()
