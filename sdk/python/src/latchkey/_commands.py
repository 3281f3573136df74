"""Commands as they are sent, and replies as they arrive."""

from dataclasses import dataclass
from typing import Self, TypeAlias

from redis import ConnectionPool, InvalidResponse, RedisError

Argument: TypeAlias = str | bytes | memoryview | int | float
Command: TypeAlias = tuple[bytes, ...]
Value: TypeAlias = "bytes | int | RedisError | list[Value] | None"

_encoder = ConnectionPool().get_encoder()


def encode(*arguments: Argument) -> Command:
    """Encode as redis-py does, which raises its DataError for None, a bool or a list."""
    return tuple(bytes(_encoder.encode(argument)) for argument in arguments)


@dataclass(frozen=True)
class Call:
    """What one attempt sends on one connection."""

    # These are sent together, and the last one's reply is the call's.
    commands: tuple[Command, ...]
    # Each of these must succeed before anything more is sent. They change no data.
    preamble: tuple[Command, ...] = ()
    # A script may write, and then reply with any error that it likes.
    is_script: bool = False
    # It goes to the shard of this lock. With none, it goes to any node.
    lock: str | None = None
    # It learns in the same round trip whether the cluster has become a shard.
    identifies: bool = False

    @classmethod
    def of(cls, *arguments: Argument) -> Self:
        return cls((encode(*arguments),))

    @classmethod
    def on(cls, verb: str, lock: str, *arguments: Argument) -> Self:
        return cls((encode(verb, lock, *arguments),), lock=lock)


def number(value: Value) -> int:
    if not isinstance(value, int):
        raise InvalidResponse(f"the reply is {value!r}: expected an integer")
    return value


def text(value: Value) -> str:
    if not isinstance(value, bytes):
        raise InvalidResponse(f"the reply is {value!r}: expected a string")
    return value.decode(errors="replace")


def items(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise InvalidResponse(f"the reply is {value!r}: expected an array")
    return value


def fields(value: Value) -> dict[str, Value]:
    flat = items(value)
    return dict(zip(map(text, flat[::2]), flat[1::2], strict=True))
