"""Commands that run only if a grant holds its lock. With several names, that is the first lock."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from redis import ResponseError

from ._commands import Argument, Call, Command, Value, encode, items, number
from ._errors import Fenced
from ._grant import Ending, Grant
from ._replies import Reply, shape
from ._retry import once, retry

# One of these would end a transaction early, and let the commands after it run with no
# guard, or would change the connection for the calls that use it next.
_NOT_IN_TRANSACTIONS = frozenset(
    b"MULTI EXEC DISCARD WATCH UNWATCH LOCK.WATCH RESET QUIT SELECT AUTH HELLO CLIENT READONLY READWRITE MONITOR "
    b"SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE".split()
)


async def do(grant: Grant, arguments: Sequence[Argument]) -> Reply:
    command = _command(arguments)
    is_script = command[0].upper().startswith((b"EVAL", b"FCALL"))
    call = Call((_guarded(grant, "LOCK.GUARD", *command),), is_script=is_script, lock=grant.request.names[0])
    async with _guarding(grant):
        value = await once(grant.cluster, call, scope=grant)
    return shape(command, value, decode=grant.cluster.settings.decode_responses)


async def transaction(grant: Grant, listed: Sequence[Sequence[Argument]]) -> list[Reply]:
    commands = [_command(arguments) for arguments in listed]
    for name, *_ in commands:
        if name.upper() in _NOT_IN_TRANSACTIONS:
            raise ValueError(f"{name.decode()} cannot be in a guarded transaction: expected a data command")
    async with _guarding(grant):
        values = _executed(grant, await once(grant.cluster, _transaction(grant, *commands), scope=grant))
    decode = grant.cluster.settings.decode_responses
    return [shape(command, value, decode=decode) for command, value in zip(commands, values, strict=True)]


async def attach(grant: Grant, keys: Sequence[Argument]) -> int:
    if not keys:
        raise ValueError("no key was given: expected at least one")
    call = Call.on("LOCK.ATTACH", grant.request.names[0], grant.token, *keys)
    async with _guarding(grant):
        answer = await retry(grant.cluster, call, scope=grant)
    return number(answer.value)


async def put(grant: Grant, key: Argument, value: Argument) -> None:
    call = _transaction(grant, encode("SET", key, value), _guarded(grant, "LOCK.ATTACH", key))
    async with _guarding(grant):
        answer = await retry(grant.cluster, call, scope=grant)
        for reply in _executed(grant, answer.value):
            if isinstance(reply, Exception):
                raise reply


def _command(arguments: Sequence[Argument]) -> Command:
    """Encode a command. As in redis-py, its name may be two words, such as "XGROUP CREATE"."""
    if isinstance(arguments, str | bytes) or not isinstance(arguments, Sequence):
        raise TypeError(f"a command is of type {type(arguments).__name__}: expected a tuple such as ('INCR', 'key')")
    words = encode(*arguments)
    if not words or not words[0].strip():
        raise ValueError("a command is empty: expected its name, and then its arguments")
    return (*words[0].split(), *words[1:])


def _guarded(grant: Grant, name: str, *arguments: Argument) -> Command:
    return encode(name, grant.request.names[0], grant.token, *arguments)


def _transaction(grant: Grant, *commands: Command) -> Call:
    # If a node refused the watch or MULTI, commands that were sent behind them would run with no guard.
    preamble = _guarded(grant, "LOCK.WATCH"), encode("MULTI")
    return Call((*commands, encode("EXEC")), preamble, lock=grant.request.names[0])


def _executed(grant: Grant, value: Value) -> list[Value]:
    if value is None:
        raise _fenced(grant)
    return items(value)


@contextlib.asynccontextmanager
async def _guarding(grant: Grant) -> AsyncIterator[None]:
    """Wait for a guarded call's turn, and end the lease if the call is fenced."""
    try:
        async with grant.cluster.topology.to_lock(grant.request.names[0]).group.guarded:
            yield
    except ResponseError as error:
        if str(error).startswith(f"FENCED token {grant.token} "):
            raise _fenced(grant) from None
        raise


def _fenced(grant: Grant) -> Fenced:
    grant.end(Ending.TAKEN)
    return Fenced(f"token {grant.token} does not hold lock {grant.request.names[0]!r}")
