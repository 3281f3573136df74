"""One node: its connections, and one attempt at a call on it."""

import collections
import contextlib
import re
from typing import Protocol, TypeAlias

import redis
from redis import RedisError, ResponseError
from redis.exceptions import TryAgainError

from . import _clock as clock
from ._commands import Call, Value, encode, text
from ._connection import Connection
from ._settings import Endpoint

_IDLE_CONNECTIONS = 16
# How long an unused connection is trusted. One that a proxy has dropped silently would
# swallow a command. It lets a lease of the default length keep its own.
_MAX_IDLE = 5.0

# What redis-py raises for an error reply.
_ERROR_REPLIES = (ResponseError, redis.AuthenticationError)

_INFO = encode("INFO", "raft")
_MOVED = re.compile(r"MOVED \d+ \[?(?P<host>\S+?)\]?:(?P<port>\d+)")

Address: TypeAlias = tuple[str, int]


class Gate(Protocol):
    """Decides which nodes may be used."""

    deployment_id: str

    def admit(self, info: str) -> None:
        """Raise unless a node with this `INFO raft` may be used."""


class NotReady(ConnectionError):
    """A node is starting, or has no leader."""


class Node:
    def __init__(self, endpoint: Endpoint, gate: Gate) -> None:
        self.endpoint = endpoint
        self.gate = gate
        self._idle: collections.deque[tuple[float, Connection]] = collections.deque()  # oldest first

    async def take(self) -> Connection:
        """Return a connection for one call's use alone, so that no call ever waits behind another."""
        while self._idle and clock.now() - self._idle[0][0] > _MAX_IDLE:
            self._idle.popleft()[1].close()
        while self._idle:
            _, connection = self._idle.pop()
            if connection.is_quiet():
                return connection
            connection.close()
        return await self.dial()

    def put_back(self, connection: Connection) -> None:
        if len(self._idle) == _IDLE_CONNECTIONS:
            connection.close()
        else:
            self._idle.append((clock.now(), connection))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    async def dial(self) -> Connection:
        connection = await Connection.open(self.endpoint)
        try:
            await self._log_in(connection)
            self.gate.admit(text(await connection.ask(_INFO)))
            if self.endpoint.db:
                await connection.ask(encode("SELECT", self.endpoint.db))
        except BaseException:
            connection.close()
            raise
        return connection

    async def _log_in(self, connection: Connection) -> None:
        username, password = self.endpoint.username, self.endpoint.password
        if not username and not password:
            return
        try:
            await connection.ask(encode("AUTH", username or "default", password))
        except redis.ConnectionError as error:
            if isinstance(error, _ERROR_REPLIES):
                raise
            raise NotReady(f"it hung up at the login, as a node does that has no leader: {error}") from error


class Attempt:
    """One sending of a call to one node."""

    def __init__(self, node: Node, call: Call) -> None:
        self.node = node
        self.began = clock.now()
        self.value: Value = None
        # False while the call surely cannot take effect.
        self.is_sent = False
        # The cluster has given its verdict, even if that is an error. If not, another node may do better.
        self.is_answered = False
        # The node's shard does not have the lock, and so has done nothing.
        self.is_redirected = False
        # A node of the shard that has it, if that is known.
        self.moved_to: Address | None = None
        self._call = call
        self._error: Exception | None = None

    async def run(self) -> None:
        try:
            connection = await self.node.take()
        except (OSError, RedisError) as error:
            self._error = error
            return
        is_reusable = False
        try:
            self.value = await self._exchange(connection)
            self.is_answered = is_reusable = True
        except _ERROR_REPLIES as error:
            self._error = error
            if _is_redirection(error):
                await self._read_redirection(connection, error)
            self.is_answered = not self.is_unapplied and not str(error).startswith("UNCERTAIN")
            # These leave a watch, or unread replies.
            is_spoiled = self._call.preamble or self._call.identifies or _is_redirection(error)
            is_reusable = self.is_answered and not is_spoiled
        except (OSError, RedisError) as error:
            self._error = error
        finally:
            if is_reusable:
                self.node.put_back(connection)
            else:
                connection.close()

    async def _exchange(self, connection: Connection) -> Value:
        for command in self._call.preamble:
            await connection.ask(command)
        self.is_sent = True
        trailer = [_INFO] if self._call.identifies else []
        await connection.send(*self._call.commands, *trailer)
        # An error before the last reply is a command that was not queued, which aborts its transaction.
        replies = [await connection.receive() for _ in self._call.commands]
        if self._call.identifies:
            self.node.gate.admit(text(await connection.receive()))
        return replies[-1]

    async def _read_redirection(self, connection: Connection, refusal: Exception) -> None:
        if self._call.is_script:  # it may have written, and then made that reply up
            try:
                await connection.ask(encode("LOCK.CHECK", self._call.lock or "", 0))
                return
            except (OSError, RedisError) as error:
                refusal = error
        self.is_redirected = _is_redirection(refusal)
        gate, moved = self.node.gate, _MOVED.fullmatch(str(refusal))
        if moved and not gate.deployment_id:  # or else the other shard's nodes would not be admitted
            with contextlib.suppress(OSError, RedisError):
                gate.admit(text(await connection.ask(_INFO)))
        if moved and gate.deployment_id:
            self.moved_to = moved["host"], int(moved["port"])

    def result(self) -> Value:
        if self._error:
            raise self._error
        return self.value

    @property
    def is_unapplied(self) -> bool:
        """Whether the node has given the call up for good."""
        if self.is_redirected:
            return True
        message = str(self._error)
        # Later versions of redis-py turn the code into a class.
        is_try_again = isinstance(self._error, TryAgainError) or message.startswith("TRYAGAIN")
        return is_try_again and (not self._call.is_script or message.endswith("the command was not applied"))

    @property
    def may_pass(self) -> bool:
        """Whether the failure is one that a node gets over by itself."""
        return isinstance(self._error, NotReady) or self.is_unapplied

    @property
    def failure(self) -> str:
        return f"{self.node.endpoint}: {self._error or 'it did not reply'}"


def _is_redirection(error: Exception) -> bool:
    return isinstance(error, ResponseError) and str(error).startswith(("MOVED ", "CLUSTERDOWN "))
