"""Counts on shards through redis-py's RedisCluster. It takes the same lines as cluster_counts.js."""

import itertools
import logging
import select
import sys
import time

from redis import RedisError
from redis.cluster import ClusterNode, RedisCluster
from redis.exceptions import RedisClusterException

logging.disable()  # version 4 logs each MOVED, with a traceback
name, *ports = sys.argv[1:]
client = RedisCluster(startup_nodes=[ClusterNode("127.0.0.1", int(port)) for port in ports])
keys = [f"{name}:{i}" for i in range(40)]
rounds = itertools.count(1)


def count() -> None:
    """Increments half of the counters in a pipeline, and the others in turn. Then takes two locks."""
    pipeline = client.pipeline()
    for key in keys[::2]:
        pipeline.incr(key)
    counts = pipeline.execute() + [client.incr(key) for key in keys[1::2]]
    assert counts == [next(rounds)] * len(keys), counts
    token = client.execute_command("LOCK.ACQUIRE", keys[0], name, 60000)
    assert client.execute_command("LOCK.ACQUIREALL", 1, keys[1], name, 60000)
    assert client.execute_command("LOCK.RENEW", keys[0], name, 60000) == token
    time.sleep(0.01)


def next_line_while_counting() -> str:
    while not select.select([sys.stdin], [], [], 0)[0]:
        count()
    return input()


def is_served() -> bool:
    try:
        return all(client.set(f"{key}:probe", "here") for key in keys)
    except (RedisError, RedisClusterException) as error:
        print(repr(error), file=sys.stderr)
        return False


while next_line_while_counting() == "go on":
    count()
    count()
    print("ok", flush=True)
print("ok", flush=True)

for _ in sys.stdin:
    while not is_served():
        time.sleep(0.05)
    print("ok", flush=True)
