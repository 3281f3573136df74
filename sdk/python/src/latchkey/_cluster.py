"""A client's state in one process and one event loop: its nodes, its tasks, and which node to ask first."""

import asyncio
import math
import os
import time
from collections.abc import Coroutine
from typing import TypeVar

from ._errors import Closed
from ._node import Node
from ._settings import Settings

T = TypeVar("T")

# Bounds the tidying up after a lock that was not had or was lost, and how long closing waits for it.
CLEANUP_TIMEOUT = 1.0


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.loop = asyncio.get_running_loop()
        self.nodes = [Node(endpoint, settings) for endpoint in settings.endpoints]
        self.preferred = self.nodes[0]
        # Done, and replaced, when another node becomes the preferred one.
        self.moved: asyncio.Future[None] = self.loop.create_future()
        # Done when the client is closed.
        self.ended: asyncio.Future[None] = self.loop.create_future()
        self.has_answered = False
        # Held by the waiter that is probing the preferred node for them all.
        self.probing = asyncio.Lock()
        self._served_at = -math.inf
        self._pid = os.getpid()
        self._tasks: set[asyncio.Task[object]] = set()
        self._cleanups: set[asyncio.Task[object]] = set()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child's copy, which must send nothing."""
        return os.getpid() != self._pid

    def check(self) -> None:
        if self.ended.done() or self.is_inherited:
            raise Closed

    def spawn(self, work: Coroutine[object, object, T]) -> asyncio.Task[T]:
        """Start a task that lasts no longer than the client."""
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def clean_up(self, work: Coroutine[object, object, T]) -> asyncio.Task[T]:
        """Start a task that gives something back. Closing waits a moment for it."""
        task = self.loop.create_task(work)
        self._cleanups.add(task)
        task.add_done_callback(self._cleanups.discard)
        return task

    async def close(self) -> None:
        try:
            if self._cleanups:
                await asyncio.wait(self._cleanups, timeout=CLEANUP_TIMEOUT)
        finally:
            if not self.ended.done():
                self.ended.set_result(None)
            for task in self._tasks:
                task.cancel()
            for node in self.nodes:
                node.close()
        await asyncio.gather(*self._tasks, *self._cleanups, return_exceptions=True)
        await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn

    def after(self, node: Node, steps: int = 1) -> Node:
        return self.nodes[(self.nodes.index(node) + steps) % len(self.nodes)]

    def served(self, node: Node) -> None:
        """Record that a node has answered a call."""
        self._move_to(node)
        self.has_answered = True
        self._served_at = time.monotonic()

    def failed(self, node: Node) -> None:
        """Turn away from a node, unless another call already has."""
        if node is self.preferred:
            self._move_to(self.after(node))
            self._served_at = -math.inf

    def served_within(self, seconds: float) -> bool:
        return time.monotonic() - self._served_at < seconds

    def _move_to(self, node: Node) -> None:
        if node is not self.preferred:
            self.moved.set_result(None)
            self.preferred, self.moved = node, self.loop.create_future()
