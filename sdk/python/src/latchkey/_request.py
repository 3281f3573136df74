"""What one lease asks for: a lock's names and options."""

import math
import secrets
from collections.abc import Iterable
from typing import TypedDict

from . import _arguments as check
from ._commands import Argument, Call, encode

DEFAULT_TTL = 10
_MIN_TTL = 0.1  # leaves time for a renewal to reach a majority's disks


class LockOptions(TypedDict, total=False):
    """The keyword arguments of `Client.lock`. Times are in seconds."""

    ttl: float
    """The length of the lease, which is how long the lock stays taken after its holder dies: 10."""
    wait: float | None
    """The longest time in the queue. 0 tries once. None, the default, waits for ever."""
    shared: bool
    """Ask for a read lock, which excludes only holders that are not shared."""
    limit: int | None
    """Make the lock a semaphore of this many holders. All must give the same number."""
    note: str
    """Shown with the holder or the waiter to whoever looks at the lock."""
    owner: str | None
    """Make the lock re-entrant: the leases of one owner share one grant and one token."""
    watch_breaks: bool
    """Learn of a break at once, and not at the next renewal. It takes a connection."""
    first_ttl: float
    """Make the lease last at least this long from the grant, even if the holder dies."""


class Request:
    def __init__(self, names: str | Iterable[str], options: LockOptions) -> None:
        check.known(options, LockOptions.__annotations__)
        self.names = list(dict.fromkeys(check.texts("name", names)))
        self.ttl = check.seconds("ttl", options.get("ttl", DEFAULT_TTL), least=_MIN_TTL)
        wait = options.get("wait")
        self.wait = check.LONGEST if wait is None or wait == math.inf else check.seconds("wait", wait)
        self.watch_breaks = check.flag("watch_breaks", options.get("watch_breaks", False))
        self._first_ttl = check.seconds("first_ttl", options.get("first_ttl", 0))
        self._note = check.text("note", options.get("note", ""))
        self._mode = _mode(check.flag("shared", options.get("shared", False)), options.get("limit"))
        self._given_owner = options.get("owner")
        if self._given_owner is not None and not check.text("owner", self._given_owner):
            raise ValueError("owner is empty: expected an id, or None for a unique one")
        self.take_new_identity()

    def __str__(self) -> str:
        return "lock " + ", ".join(map(repr, self.names))

    def take_new_identity(self) -> None:
        """Choose an owner, or a hold of the given owner, that no earlier call has used."""
        unique = secrets.token_hex(16)
        self.owner, self.hold = (self._given_owner, unique) if self._given_owner else (unique, "")

    @property
    def renew_every(self) -> float:
        """This leaves two thirds of a lease in which to find a node that answers."""
        return self.ttl / 3

    @property
    def trusted(self) -> float:
        """How much of a lease is relied on. The rest is for clocks that run apart, and for the holder to stop in."""
        return self.ttl * 0.9

    def acquire(self, wait: float) -> Call:
        command: list[Argument] = ["LOCK.ACQUIREALL", len(self.names)] if len(self.names) > 1 else ["LOCK.ACQUIRE"]
        command += [*self.names, self.owner, millis(max(self.ttl, self._first_ttl))]
        command += ["WAIT", millis(wait), "HOLD", self.hold, "NOTE", self._note, *self._mode]
        return Call((encode(*command),), lock=self.names[0])

    def renew(self, name: str, ttl: float) -> Call:
        return Call.on("LOCK.RENEW", name, self.owner, millis(ttl))

    def release(self, name: str, *options: Argument) -> Call:
        return Call.on("LOCK.RELEASE", name, self.owner, "HOLD", self.hold, *options)


def millis(seconds: float) -> int:
    """Round a time up to what a lock command takes."""
    return math.ceil(min(max(seconds, 0), check.LONGEST) * 1000)


def _mode(shared: bool, limit: int | None) -> list[Argument]:
    if limit is None:
        return ["SHARED"] if shared else []
    if shared:
        raise ValueError("shared and limit are both given: expected at most one of them")
    return ["LIMIT", check.positive("limit", limit)]
