"""Takes a lock, and leaves nothing behind if that fails or is cancelled."""

import asyncio
import time

from . import _clock as clock
from ._cluster import Cluster
from ._commands import number
from ._errors import Unavailable
from ._grant import Grant, renew
from ._node import Attempt
from ._queue import Waiter
from ._request import Request


async def acquire(cluster: Cluster, request: Request) -> Grant:
    wait_end = time.monotonic() + request.wait
    while True:
        waiter, grant = Waiter(cluster, request, wait_end), None
        try:
            grant = await _confirm(cluster, request, await waiter.wait())
        finally:
            if grant is None and not cluster.is_inherited:
                await asyncio.shield(cluster.clean_up(waiter.withdraw()))
        if grant:
            return grant
        if time.monotonic() > wait_end + cluster.settings.timeout:
            raise Unavailable(f"no node answered within a lease of {request.ttl:g} seconds")
        # The withdrawal may have failed, or may yet arrive. Under a new owner or hold,
        # the next try neither meets what it has left nor is released by it.
        request.take_new_identity()


async def _confirm(cluster: Cluster, request: Request, granted: Attempt) -> Grant | None:
    """Start keeping a grant, unless it has ended before it could be handed over."""
    token = number(granted.value)
    # All that is known of the lease is that it began after the call did.
    began: float | None = granted.began
    if clock.now() - granted.began > request.renew_every:
        began = await renew(cluster, request, token)
    if began is None or clock.now() >= began + request.trusted:
        return None
    return Grant(cluster, request, token, began)
