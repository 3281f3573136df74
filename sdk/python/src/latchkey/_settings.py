"""How to reach a cluster: the client's addresses and options."""

import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TypedDict
from urllib.parse import unquote, urlsplit

from . import _arguments as check

_DEFAULT_PORT = 6379
_DEFAULT_TIMEOUT = 10
_HOST_PORT = re.compile(r"(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>[\w-]+(?:\.[\w-]+)*\.?)):(?P<port>[0-9]{1,5})")


class ClientOptions(TypedDict, total=False):
    """The keyword arguments of `Client`."""

    username: str | None
    """The user, for each address that has none of its own."""
    password: str | None
    """The password, for each address that has none of its own."""
    tls: ssl.SSLContext | bool | None
    """Use TLS for every address but a redis:// URL. True trusts the system's authorities."""
    cluster_id: str | None
    """The raft_cluster_id that every node must have. By default, that of the first to answer.

    For shards, give their raft_deployment_id.
    """
    timeout: float
    """How long a call goes on trying nodes: 10 seconds. Time in a lock's queue does not count."""
    decode_responses: bool
    """Give the replies of guarded commands as str, and not as bytes."""


@dataclass(frozen=True)
class Endpoint:
    """All that it takes to talk to one node. Its str is safe to print."""

    host: str = ""
    port: int = 0
    db: int = 0
    username: str = ""
    password: str = field(default="", repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Settings:
    """A client's checked options, and the ids of its cluster once a node has told them."""

    def __init__(self, addrs: str | Iterable[str], options: ClientOptions) -> None:
        check.known(options, ClientOptions.__annotations__)
        defaults = Endpoint(
            username=check.text("username", options.get("username") or ""),
            password=check.text("password", options.get("password") or ""),
            tls=_context(options.get("tls")),
        )
        self.endpoints = _parse_all(addrs, defaults)
        self.cluster_id = check.text("cluster_id", options.get("cluster_id") or "")
        self.deployment_id = ""
        self.timeout = check.seconds("timeout", options.get("timeout", _DEFAULT_TIMEOUT), least=0.001)
        self.decode_responses = check.flag("decode_responses", options.get("decode_responses", False))


def _context(tls: object) -> ssl.SSLContext | None:
    if isinstance(tls, ssl.SSLContext):
        return tls
    if tls is not None and not isinstance(tls, bool):
        raise TypeError(f"tls is {tls!r}: expected True, or an ssl.SSLContext")
    return ssl.create_default_context() if tls else None


def _parse_all(addrs: str | Iterable[str], defaults: Endpoint) -> list[Endpoint]:
    listed = addrs.split(",") if isinstance(addrs, str) else check.texts("addrs", addrs)
    endpoints: list[Endpoint] = []
    for number, addr in enumerate(listed, start=1):
        try:
            endpoints.append(_parse(addr.strip(), defaults))
        except ValueError as error:
            # A comma may have cut a password in two, so one URL keeps every address out of the error.
            shown = "" if re.search("[@/]", "".join(listed)) else f" ({addr!r})"
            raise ValueError(f"address {number}{shown}: {error}") from None
        first, last = endpoints[0], endpoints[-1]
        if last.db != first.db:
            raise ValueError(f"{first} has database {first.db} and {last} has {last.db}: expected the same for all")
    return endpoints


def _parse(addr: str, defaults: Endpoint) -> Endpoint:
    if "://" in addr:
        return _parse_url(addr, defaults)
    match = _HOST_PORT.fullmatch(addr)
    if not match or not 0 < int(match["port"]) < 1 << 16:
        raise ValueError("expected HOST:PORT, with a port from 1 to 65535")
    return replace(defaults, host=match["ipv6"] or match["host"], port=int(match["port"]))


def _parse_url(addr: str, defaults: Endpoint) -> Endpoint:
    if not addr.lower().startswith(("redis://", "rediss://")):
        raise ValueError("expected HOST:PORT, or a URL that starts with redis:// or rediss://")
    if "?" in addr or "#" in addr:
        raise ValueError("a URL takes no options here, and ? or # in a password must be written %3F or %23")
    malformed = ValueError(
        "expected redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], with punctuation in the password percent-encoded"
    )
    try:
        url = urlsplit(addr)
        port = url.port
    except ValueError:
        raise malformed from None  # the parser's own error may repeat the password
    if not url.hostname or port == 0 or not re.fullmatch("/?[0-9]*", url.path):
        raise malformed
    return Endpoint(
        host=url.hostname,
        port=port or _DEFAULT_PORT,
        db=int(url.path.lstrip("/") or 0),
        username=unquote(url.username or "") or defaults.username,
        password=unquote(url.password or "") or defaults.password,
        tls=(defaults.tls or ssl.create_default_context()) if url.scheme == "rediss" else None,
    )
