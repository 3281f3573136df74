"""The clock that leases are timed on, and the pauses between tries."""

import random
import sys
import time

# Timers stand still while the machine is suspended. So whoever waits for a reading of
# `now` looks again this often, which bounds how late it is on waking.
POLL_EVERY = 0.25

_MIN_BACKOFF = 0.01
_MAX_BACKOFF = 0.25


def now() -> float:
    """Read a clock that goes on while the machine is suspended, as a lease does."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    elif sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
    else:
        return time.monotonic()


def next_look(at: float) -> float:
    """Return how long a timer may be trusted to wait for a reading of `now`."""
    return min(at - now(), POLL_EVERY)


def backoff(failures: int) -> float:
    """Return the pause after a number of failures in a row."""
    ceiling = min(_MIN_BACKOFF * (1 << min(failures, 8)), _MAX_BACKOFF)
    return random.SystemRandom().uniform(ceiling / 2, ceiling)  # leaves the program's seeded sequence alone
