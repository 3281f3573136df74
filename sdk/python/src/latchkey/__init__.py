"""Locks and elections on a Latchkey cluster.

    with latchkey.Client(["db1:6379", "db2:6379", "db3:6379"]) as client:
        with client.lock("invoices", ttl=10, wait=30) as lease:
            lease.do("INCR", "last")

A lease renews itself. Its `lost` event is set before the cluster can have given the lock
to anybody else, and its token lets a store refuse a holder that was paused and did not notice.
When a node dies, hangs or is cut off, leases stay held and waiters keep their places.

`latchkey.asyncio` has the same for asyncio. For data that no lock guards, use redis-py.
"""

from . import asyncio as asyncio  # not in __all__, where it would shadow the standard module
from ._election import Leader
from ._errors import Closed, Error, Fenced, LockLost, NotAcquired, Unavailable, Uncertain
from ._history import LockEvent
from ._inspect import Holder, LockInfo, Waiter
from ._request import LockOptions
from ._settings import ClientOptions
from ._threaded import Client, Election, Leadership, Lease

__all__ = [
    "Client",
    "ClientOptions",
    "Closed",
    "Election",
    "Error",
    "Fenced",
    "Holder",
    "Leader",
    "Leadership",
    "Lease",
    "LockEvent",
    "LockInfo",
    "LockLost",
    "LockOptions",
    "NotAcquired",
    "Unavailable",
    "Uncertain",
    "Waiter",
]
