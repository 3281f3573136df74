"""A guarded command's reply is compared with what redis-py's own method gives for the same data."""

import pytest
import redis
from support import NODE

import latchkey

DATA = [
    ("DEL", "s", "h", "set", "z", "x", "g", "l", "n"),
    ("SET", "s", "grüß"),
    ("HSET", "h", "f", "1.5"),
    ("SADD", "set", "a", "b"),
    ("RPUSH", "l", "a", "b"),
    ("ZADD", "z", 1, "a", 2.5, "b"),
    ("XADD", "x", "1-1", "f", "v"),
    ("XGROUP", "CREATE", "x", "group", 0),
    ("XREADGROUP", "GROUP", "group", "me", "STREAMS", "x", ">"),
    ("GEOADD", "g", 13.4, 52.5, "Berlin"),
]

CASES = {
    "GET s": lambda r: r.get("s"),
    "get n": lambda r: r.get("n"),
    "SET s v": lambda r: r.set("s", "v"),
    "SET s v NX": lambda r: r.set("s", "v", nx=True),
    "SET s v get": lambda r: r.set("s", "v", get=True),
    "SET s GET": lambda r: r.set("s", "GET"),
    "INCR n": lambda r: r.incr("n"),
    "EXPIRE s 100": lambda r: r.expire("s", 100),
    "DUMP s": lambda r: r.dump("s"),
    "TYPE s": lambda r: r.type("s"),
    "hgetall h": lambda r: r.hgetall("h"),
    "HGETALL n": lambda r: r.hgetall("n"),
    "HINCRBYFLOAT h f 1": lambda r: r.hincrbyfloat("h", "f", 1),
    "HSCAN h 0": lambda r: r.hscan("h"),
    "SMEMBERS set": lambda r: r.smembers("set"),
    "LRANGE l 0 -1": lambda r: r.lrange("l", 0, -1),
    "SORT l ALPHA": lambda r: r.sort("l", alpha=True),
    "ZSCORE z b": lambda r: r.zscore("z", "b"),
    "ZRANK z b": lambda r: r.zrank("z", "b"),
    "ZRANGE z 0 -1": lambda r: r.zrange("z", 0, -1),
    "ZRANGE z 0 -1 WITHSCORES": lambda r: r.zrange("z", 0, -1, withscores=True),
    "ZUNION 1 z WITHSCORES": lambda r: r.zunion(["z"], withscores=True),
    "ZDIFF 1 z WITHSCORES": lambda r: r.zdiff(["z"], withscores=True),
    "ZPOPMIN z": lambda r: r.zpopmin("z"),
    "ZSCAN z 0": lambda r: r.zscan("z"),
    "ZADD z XX INCR 1 b": lambda r: r.zadd("z", {"b": 1}, xx=True, incr=True),
    "ZADD z 1 INCR": lambda r: r.zadd("z", {"INCR": 1}),
    "XRANGE x - +": lambda r: r.xrange("x"),
    "XPENDING x group": lambda r: r.xpending("x", "group"),
    "XPENDING x group - + 9 nobody": lambda r: r.xpending_range("x", "group", "-", "+", 9, "nobody"),
    "XCLAIM x group you 0 1-1 JUSTID": lambda r: r.xclaim("x", "group", "you", 0, ["1-1"], justid=True),
    "XAUTOCLAIM x group you 0 0": lambda r: r.xautoclaim("x", "group", "you", 0, 0),
    "XGROUP CREATE x other 0": lambda r: r.xgroup_create("x", "other", 0),
    "XINFO GROUPS x": lambda r: r.xinfo_groups("x"),
    "GEOSEARCH g FROMMEMBER Berlin BYRADIUS 1 km": lambda r: r.geosearch("g", member="Berlin", radius=1, unit="km"),
    "GEORADIUS g 13.4 52.5 1 km WITHDIST": lambda r: r.georadius("g", 13.4, 52.5, 1, "km", withdist=True),
}


@pytest.mark.parametrize("decode", [False, True])
def test_replies_are_shaped_as_redis_py_shapes_them(name, decode):
    with (
        redis.Redis.from_url(f"redis://{NODE}/1", decode_responses=decode) as store,
        latchkey.Client(f"redis://{NODE}/1", decode_responses=decode) as client,
        client.lock(name) as lease,
    ):
        for command, method in CASES.items():
            lease.transaction(*DATA)
            expected = method(store)
            queued = lease.transaction(*DATA, command.split())[-1]
            lease.transaction(*DATA)
            alone = lease.do(*command.split())
            assert [(type(reply), reply) for reply in (alone, queued)] == [(type(expected), expected)] * 2, command


def test_a_rank_with_its_score(client, name):
    with client.lock(name) as lease:
        lease.do("ZADD", name, 2.5, "a")
        assert [lease.do("ZRANK", name, member, "WITHSCORE") for member in "ab"] == [[0, 2.5], None]


def test_a_reply_that_is_not_text_spoils_no_later_one(name):
    with latchkey.Client(NODE, decode_responses=True) as client, client.lock(name) as lease:
        lease.do("RPUSH", name, b"\xff", "next")
        with pytest.raises(UnicodeDecodeError):
            lease.do("LRANGE", name, 0, -1)
        assert lease.do("LLEN", name) == 2


def test_errors_are_redis_pys(client, store, name):
    with client.lock(name) as lease:
        with pytest.raises(redis.exceptions.NoScriptError):
            lease.do("EVALSHA", "0" * 40, 0)
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            lease.transaction(("SET", name, 1), ("LPOP", name), ("INCR", name))
    assert store.get(name) == b"2"


def test_a_large_value(client, name):
    value = bytes(range(256)) * 8192
    with client.lock(name) as lease:
        lease.put(name, value)
        assert lease.do("GET", name) == value
