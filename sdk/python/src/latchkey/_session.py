"""Connects a client at its first use in each process."""

import asyncio
import os

from ._cluster import Cluster
from ._commands import Call
from ._errors import Closed
from ._retry import retry
from ._settings import Settings
from ._shards import keep_map


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_closed = False
        # By process. A forked child keeps its parent's untouched, so that no finalizer acts on it.
        self._clusters: dict[int, Cluster] = {}

    async def connect(self) -> Cluster:
        """Return this process's state, once one node has answered."""
        if self._is_closed:
            raise Closed
        cluster = self._current()
        if cluster is None:
            cluster = self._clusters[os.getpid()] = Cluster(self._settings, keep_map)
        if not cluster.has_answered:
            await retry(cluster, Call.of("PING"), one_round=True)
            if cluster.deployment_id:
                await cluster.mapped.wait()
        return cluster

    async def close(self) -> None:
        cluster = self._current()
        self._is_closed = True
        if cluster:
            await cluster.close()

    def _current(self) -> Cluster | None:
        cluster = self._clusters.get(os.getpid())
        if cluster is None or cluster.loop.is_closed():
            return None
        if cluster.loop is not asyncio.get_running_loop():
            raise RuntimeError("the client is in use on another event loop: expected a client for each loop")
        return cluster
