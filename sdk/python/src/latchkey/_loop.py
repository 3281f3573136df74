"""The event loop behind the threaded client."""

import asyncio
import contextlib
import os
import queue
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis import RedisError

from ._errors import Closed, Error

T = TypeVar("T")


class LoopThread:
    """An event loop in a daemon thread, which starts at its first use and serves one process."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.RLock()  # a signal handler may use the client
        self._is_stopped = False
        self._stopping = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._serve, name="latchkey", daemon=True)

    def run(self, work: Callable[[], Awaitable[T]], undo: Callable[[T], Awaitable[None]] | None = None) -> T:
        """Wait for some work to be done on the loop.

        If the wait is interrupted, as by Ctrl-C, the work is cancelled, or undone if it has just succeeded.
        """
        started: list[asyncio.Future[T]] = []
        # Unlike a concurrent Future, this has no lock that an interrupt could leave held.
        finished: queue.SimpleQueue[asyncio.Future[T]] = queue.SimpleQueue()

        def start() -> None:
            started.append(asyncio.ensure_future(work()))
            started[0].add_done_callback(finished.put)

        async def abandon() -> None:
            for task in started:
                task.cancel()
                await asyncio.wait([task])
                if not task.cancelled() and not task.exception() and undo:
                    await undo(task.result())

        if threading.current_thread() is self._thread:  # the garbage collector is finalizing something
            self._post(start)
            raise Error("a finalizer cannot wait for a call, which goes on without it")
        try:
            self._post(start)
            return finished.get().result()
        except (Error, RedisError):  # the work's own
            raise
        except BaseException:
            with contextlib.suppress(Error, RedisError):
                self.run(abandon)
            raise

    def stop(self, last: Callable[[], Awaitable[None]]) -> None:
        """Run one last piece of work, which must make all others end, and then end the thread."""

        def finish() -> None:
            asyncio.ensure_future(last()).add_done_callback(lambda _: self._stopping.set())

        if sys.is_finalizing():
            return
        with self._lock:
            if self._loop and not self._is_stopped:
                self._post(finish)
            self._is_stopped = True
        if self._loop and threading.current_thread() is not self._thread:
            self._thread.join()

    def _post(self, callback: Callable[[], None]) -> None:
        # A forked child has no such thread, and an interpreter that is exiting has frozen it.
        if os.getpid() != self._pid or sys.is_finalizing():
            raise Closed
        with self._lock:
            if self._is_stopped:
                raise Closed
            if self._loop is None:
                self._loop = asyncio.SelectorEventLoop()
                self._thread.start()
            self._loop.call_soon_threadsafe(callback)

    def _serve(self) -> None:
        assert self._loop
        with contextlib.closing(self._loop) as loop:
            loop.run_until_complete(self._stopping.wait())
            while tasks := asyncio.all_tasks(loop):
                loop.run_until_complete(asyncio.wait(tasks))
            loop.run_until_complete(loop.shutdown_asyncgens())
