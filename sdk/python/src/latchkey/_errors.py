"""The package's own errors. A command's error reply is redis-py's `ResponseError`."""


class Error(Exception):
    """The base of the errors below."""


class NotAcquired(Error):
    """The lock was not free in time."""


class LockLost(Error):
    """A lease has ended, or may have, before it was released."""


class Fenced(LockLost):
    """A guarded command was not run, since its lease no longer holds the lock."""


class Unavailable(Error):
    """No node could serve a call in time."""


class Uncertain(Error):
    """A call that is not safe to repeat was sent, and may or may not take effect."""


class Closed(Error):
    """The client has been closed."""

    def __init__(self, message: str = "the client is closed") -> None:
        super().__init__(message)
