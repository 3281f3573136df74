"""Opens TCP sockets, and keeps a forked child from holding them open."""

import asyncio
import concurrent.futures
import os
import socket
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import TypeAlias

_Address: TypeAlias = tuple[socket.AddressFamily, socket.SocketKind, int, str, tuple[object, ...]]

_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited() -> None:
    """Close the child's copies, which sends nothing.

    A waiter leaves a queue by hanging up or by dying. A copy of its socket would hide both from the node.
    """
    for inherited in list(_sockets):
        inherited.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited)


async def connect(host: str, port: int) -> socket.socket:
    """Connect to the first of a host's addresses that accepts."""
    *others, last = await _resolve(host, port)
    for address in others:
        try:
            return await _connect(address)
        except OSError:
            continue
    return await _connect(last)


async def _connect(address: _Address) -> socket.socket:
    family, kind, protocol, _, peer = address
    opened = socket.socket(family, kind, protocol)
    _sockets.add(opened)
    try:
        opened.setblocking(False)
        await asyncio.get_running_loop().sock_connect(opened, peer)
    except BaseException:
        opened.close()
        raise
    return opened


async def _resolve(host: str, port: int) -> Sequence[_Address]:
    """Look a name up in a daemon thread.

    The loop's own executor will not do for a renewal: the program's work can fill it, and it
    takes no more once the main thread has ended. It would also hold up the interpreter's exit.
    """
    found: concurrent.futures.Future[Sequence[_Address]] = concurrent.futures.Future()

    def look_up() -> None:
        if found.set_running_or_notify_cancel():
            try:
                found.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
            except (OSError, UnicodeError) as error:
                found.set_exception(OSError(f"its name cannot be resolved: {error}"))

    try:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        threading.Thread(target=look_up, name="latchkey-resolver", daemon=True).start()
    return await asyncio.wrap_future(found)
