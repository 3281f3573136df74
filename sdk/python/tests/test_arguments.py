import datetime
import math

import pytest
import redis
from support import NODE

import latchkey


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ttl": 0}, ValueError, "ttl is 0: expected from 0.1 seconds to 10 years"),
        ({"ttl": -1}, ValueError, "ttl is -1"),
        ({"ttl": math.nan}, ValueError, "ttl is nan"),
        ({"ttl": math.inf}, ValueError, "ttl is inf"),
        ({"ttl": "10"}, TypeError, "expected a number of seconds"),
        ({"ttl": None}, TypeError, "expected a number of seconds"),
        ({"ttl": datetime.timedelta(seconds=5)}, TypeError, "expected a number of seconds"),
        ({"wait": -1}, ValueError, "wait is -1"),
        ({"wait": math.nan}, ValueError, "wait is nan"),
        ({"wait": True}, TypeError, "wait is True"),
        ({"limit": 0}, ValueError, "limit is 0: expected 1 or more"),
        ({"limit": 1.5}, TypeError, "expected an integer"),
        ({"limit": 2, "shared": True}, ValueError, "at most one"),
        ({"shared": "no"}, TypeError, "expected True or False"),
        ({"owner": ""}, ValueError, "owner is empty"),
        ({"note": 5}, TypeError, "expected a str"),
        ({"timeout": 5}, TypeError, "'timeout' is not an option: expected one of ttl, wait, "),
        ({"name": []}, ValueError, "name is empty"),
        ({"name": b"bytes"}, TypeError, "expected a str, or a list"),
        ({"name": ["a", None]}, TypeError, "an item of name"),
    ],
)
@pytest.mark.parametrize("kind", [latchkey.Client, latchkey.asyncio.Client])
def test_a_wrong_option_of_a_lock_is_refused_before_anything_is_sent(kind, relay, options, error, message):
    with pytest.raises(error, match=message):
        kind(relay.addr).lock(**{"name": "a", **options})
    assert relay.requests == []


@pytest.mark.parametrize(
    ("addrs", "options", "message"),
    [
        ([], {}, "addrs is empty"),
        (None, {}, "expected a str, or a list"),
        ([("127.0.0.1", 1)], {}, "expected a str"),
        ("", {}, "expected HOST:PORT"),
        ("localhost", {}, r"address 1 \('localhost'\): expected HOST:PORT"),
        (["localhost:1", "localhost:65536"], {}, "address 2 .* from 1 to 65535"),
        ("localhost:1 localhost:2", {}, "expected HOST:PORT"),
        ("http://localhost:1", {}, "starts with redis://"),
        ("redis://localhost/zero", {}, "expected redis://"),
        ("redis://localhost?db=1", {}, "takes no options"),
        (["redis://localhost:1/1", "localhost:2"], {}, "expected the same for all"),
        ("localhost:1", {"timeout": 0}, "timeout is 0"),
        ("localhost:1", {"tls": "ca.crt"}, "expected True, or an ssl.SSLContext"),
        ("localhost:1", {"ssl": True}, "'ssl' is not an option"),
    ],
)
def test_a_wrong_option_of_a_client_is_refused(addrs, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        latchkey.Client(addrs, **options)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:secret/x@localhost",
        "redis://:secret#@localhost",
        "redis://u:1,secret,x@localhost",
        "secret@localhost:1",
    ],
)
def test_an_error_does_not_show_a_password(url):
    with pytest.raises(ValueError, match="address") as raised:
        latchkey.Client(url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "addrs", [NODE, f" {NODE} , {NODE}\n", [f" {NODE} "], (f"REDIS://{NODE}/",), NODE.replace("127.0.0.1", "localhost")]
)
def test_addresses_have_their_obvious_meaning(addrs, name):
    with latchkey.Client(addrs) as client:
        assert client.info(name) is None


def test_a_wrong_command_changes_nothing(client, store, name):
    write = ("SET", name, 1)
    with client.lock(name, wait=math.inf) as lease:
        with pytest.raises(ValueError, match="a command is empty"):
            lease.do()
        with pytest.raises(ValueError, match="no key"):
            lease.attach()
        with pytest.raises(ValueError, match="after is -1"):
            lease.release(after=-1)
        with pytest.raises(redis.DataError):
            lease.transaction(write, ("SET", name, None))
        with pytest.raises(TypeError, match="expected a tuple"):
            lease.transaction(*write)
        for command in ("exec",), ("DISCARD",), ("SELECT 1",):
            with pytest.raises(ValueError, match="cannot be in a guarded transaction"):
                lease.transaction(command, write)
        assert not lease.lost.is_set()
    assert not store.exists(name)
