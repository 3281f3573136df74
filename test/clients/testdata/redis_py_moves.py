"""For each line of input, writes through redis-py's Sentinel until that works."""

import sys
import time

from redis import RedisError
from redis.sentinel import Sentinel

password, *ports = sys.argv[1:]
sentinel = Sentinel([("127.0.0.1", int(port)) for port in ports], sentinel_kwargs={"password": password})
master = sentinel.master_for("mymaster", password=password)

for _ in sys.stdin:
    while True:
        try:
            master.set("redis-py", "here")
            break
        except RedisError as error:
            print(error, file=sys.stderr)
            time.sleep(0.05)
    print("served", flush=True)
