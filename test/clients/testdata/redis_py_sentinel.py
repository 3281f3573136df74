"""Finds the master by redis-py's Sentinel, before and after it is killed."""

import sys

from redis import Redis
from redis.sentinel import Sentinel

sentinel = Sentinel([("127.0.0.1", int(port)) for port in sys.argv[1:]], min_other_sentinels=2)
master: Redis = sentinel.master_for("mymaster", client_name="tester")

assert master.set("k", "before")
assert master.client_info()["name"] == "tester"
print("kill the leader", flush=True)
sys.stdin.readline()

assert master.getset("k", "after") == b"before"
assert str(sentinel.discover_master("latchkey")[1]) in sys.argv[1:]
