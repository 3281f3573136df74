"""A client's state in one process and one event loop: its nodes and its tasks."""

import asyncio
import os
import re
from collections.abc import Callable, Coroutine
from typing import TypeVar

from ._commands import Call
from ._errors import Closed
from ._node import Node, NotReady
from ._settings import Settings
from ._topology import Route, Topology

T = TypeVar("T")

# Bounds the tidying up after a lock that was not had or was lost, and how long closing waits for it.
CLEANUP_TIMEOUT = 1.0


class Cluster:
    def __init__(self, settings: Settings, keep_map: Callable[["Cluster"], Coroutine[object, object, None]]) -> None:
        self.settings = settings
        self.loop = asyncio.get_running_loop()
        self.topology = Topology(settings.endpoints, lambda endpoint: Node(endpoint, self))
        # Empty until the cluster is found to be a shard.
        self.deployment_id = ""
        # Set after the first try for a map of the shards.
        self.mapped = asyncio.Event()
        # Done when the client is closed.
        self.ended: asyncio.Future[None] = self.loop.create_future()
        self.has_answered = False
        self._keep_map = keep_map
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
            self.mapped.set()
            self.topology.close()
        await asyncio.gather(*self._tasks, *self._cleanups, return_exceptions=True)
        await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn

    def route(self, call: Call) -> Route:
        return self.topology.to_any() if call.lock is None else self.topology.to_lock(call.lock)

    def admit(self, info: str) -> None:
        """Check by its `INFO raft` that a node is of the client's cluster, or of a shard beside it.

        A lock that is taken on another one excludes nobody.
        """
        ids = dict(re.findall(r"^raft_(cluster|deployment)_id:(\S*)", info, re.MULTILINE))
        if "cluster" not in ids:
            raise ConnectionError("it is not a member of a Latchkey cluster")
        if not ids["cluster"]:
            raise NotReady("it has yet to found or join its cluster")
        settings, deployment_id = self.settings, ids.get("deployment")
        settings.cluster_id = settings.cluster_id or ids["cluster"]
        if ids["cluster"] != settings.cluster_id and deployment_id != (settings.deployment_id or settings.cluster_id):
            raise ConnectionError(f"it belongs to cluster {ids['cluster']}, not to {settings.cluster_id}")
        if deployment_id and not self.deployment_id:
            self.deployment_id = settings.deployment_id = deployment_id
            self.spawn(self._keep_map(self))
