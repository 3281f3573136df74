"""A redis-py connection over one socket of our own, which it can neither reopen nor send a command on twice."""

import asyncio
import re
import socket
from typing import Self

import redis.asyncio

from . import _sockets as sockets
from ._commands import Command, Value
from ._settings import Endpoint

# About the longest that a connection in use stays silent. Proxies and firewalls drop
# those that are idle, often without a word.
KEEP_ALIVE_EVERY = 3.0

# A shard wraps these, lest a cluster client send a transaction again without its guard.
_WRAPPING = re.compile(r"^EXECABORT Transaction discarded because of: (?=MOVED |TRYAGAIN |CLUSTERDOWN )")

_CROSS_SLOT_ADVICE = (
    "on shards, a lock and its keys, or locks that are taken together, need the same {tag} in their names"
)


class _Parser(redis.asyncio.connection.DefaultParser):  # type: ignore[misc, valid-type]
    def parse_error(self, reply: str) -> Exception:
        """Keep the code of a shard's errors. Later versions of redis-py drop it, and fail on a script's own MOVED."""
        reply = _WRAPPING.sub("", reply)
        if reply.startswith("CROSSSLOT "):
            return redis.ResponseError(f"{reply} ({_CROSS_SLOT_ADVICE})")
        if reply.startswith(("MOVED ", "ASK ", "CLUSTERDOWN ")):
            return redis.ResponseError(reply)
        error: Exception = super().parse_error(reply)
        return error


class _Wire(redis.asyncio.Connection):
    """Only writes commands and parses replies. It skips redis-py's handshake, which differs between versions."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(socket_timeout=None, parser_class=_Parser)
        self._reader, self._writer = reader, writer
        self._parser.on_connect(self)

    async def disconnect(self, *_: object, **__: object) -> None:
        """Leave the socket to its owner. redis-py would wait for a silent peer's last word, and later dial again."""

    def __del__(self, *_: object) -> None:
        """Leave the socket to its owner. redis-py would close it through the event loop, even in a forked child."""


class Connection:
    def __init__(self, raw: socket.socket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._socket = raw
        self._transport = writer.transport
        self._wire = _Wire(reader, writer)

    @classmethod
    async def open(cls, endpoint: Endpoint) -> Self:
        raw = await sockets.connect(endpoint.host, endpoint.port)
        name = endpoint.host if endpoint.tls else None
        return cls(raw, *await asyncio.open_connection(sock=raw, ssl=endpoint.tls, server_hostname=name))

    async def send(self, *commands: Command) -> None:
        if self._transport.is_closing():
            raise ConnectionResetError("the connection is closed")
        await self._wire.send_packed_command(self._wire.pack_commands(commands), check_health=False)

    async def receive(self) -> Value:
        """Return the next reply, or raise it if it is an error."""
        reply: Value = await self._wire.read_response()
        return reply

    async def ask(self, command: Command) -> Value:
        await self.send(command)
        return await self.receive()

    def is_quiet(self) -> bool:
        """Say whether an idle connection is still open, even if the event loop has yet to hear that it is not."""
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        """Hang up at once, which is also how a waiter leaves a queue."""
        self._transport.abort()
