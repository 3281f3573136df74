"""Shapes a guarded command's reply as redis-py shapes that command's."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import redis

from ._commands import Command, Value

# Its type depends on the command, as in redis-py.
Reply: TypeAlias = Any

_SCORES = {b"WITHSCORES": "withscores"}
_GEO = {
    b"WITHCOORD": "withcoord",
    b"WITHDIST": "withdist",
    b"WITHHASH": "withhash",
    b"STORE": "store",
    b"STOREDIST": "store_dist",
}

# redis-py's methods tell its parsers which keywords they have sent. For each command, this has the
# first position at which a keyword can stand, and the parser's name for each one that matters.
_KEYWORDS: dict[str, tuple[int, dict[bytes, str]]] = {
    "GEORADIUS": (6, _GEO),
    "GEORADIUSBYMEMBER": (5, _GEO),
    "GEOSEARCH": (4, _GEO),
    "HSCAN": (3, {b"NOVALUES": "no_values"}),
    "SET": (3, {b"GET": "get"}),
    "XAUTOCLAIM": (6, {b"JUSTID": "parse_justid"}),
    "XCLAIM": (6, {b"JUSTID": "parse_justid"}),
    "XINFO STREAM": (3, {b"FULL": "full"}),
    "ZINTER": (3, _SCORES),
    "ZRANGE": (4, _SCORES),
    "ZRANGEBYSCORE": (4, _SCORES),
    "ZREVRANGE": (4, _SCORES),
    "ZREVRANGEBYSCORE": (4, _SCORES),
    "ZUNION": (3, _SCORES),
}

_ZADD_FLAGS = {b"NX", b"XX", b"GT", b"LT", b"CH", b"INCR"}
_BINARY = {"DUMP"}


def shape(command: Command, value: Value, *, decode: bool) -> Reply:
    if isinstance(value, redis.RedisError):
        raise value
    name = _name(command)
    reply = _decoded(value) if decode and name not in _BINARY else value
    parse = _parsers().get(name)
    return parse(reply, **_options(name, command)) if parse else reply


@functools.cache
def _parsers() -> Mapping[str, Callable[..., object]]:
    """Return redis-py's parsers for RESP2. Nothing is connected."""
    parsers = redis.Redis(connection_pool=redis.ConnectionPool(protocol=2)).response_callbacks
    return {**parsers, "ZRANK": _rank, "ZREVRANK": _rank}


def _rank(reply: Reply) -> Reply:
    """Parse as redis-py 7 does. The parser of 4.3 fails on WITHSCORE."""
    return [reply[0], float(reply[1])] if isinstance(reply, list) else reply


def _name(command: Command) -> str:
    words = [word.decode(errors="replace").upper() for word in command[:2]]
    return " ".join(words) if " ".join(words) in _parsers() else words[0]


def _options(name: str, command: Command) -> Mapping[str, object]:
    if name in _KEYWORDS:
        first, keywords = _KEYWORDS[name]
        given = {word.upper() for word in command[first:]}
        return {option: keyword in given for keyword, option in keywords.items()}
    match name, command[1:]:
        case "ZPOPMIN" | "ZPOPMAX", _:
            return {"withscores": True}
        case "ZADD", [_, *rest]:
            return {"as_score": b"INCR" in itertools.takewhile(_ZADD_FLAGS.__contains__, map(bytes.upper, rest))}
        case "XPENDING", [_, _, _, *_]:
            return {"parse_detail": True}
        case "OBJECT", [subcommand, *_]:
            return {"infotype": subcommand.decode().lower()}
    return {}


def _decoded(value: Value) -> object:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value
