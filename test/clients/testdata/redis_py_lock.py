"""Holds redis-py's Lock on one node, against a rival on another, through a leader kill."""

import sys
from concurrent.futures import ThreadPoolExecutor

import redis
from redis.exceptions import LockNotOwnedError

LEASE_SECONDS = 600

first, second = (redis.Redis("127.0.0.1", int(port)) for port in sys.argv[1:])
holder = first.lock("job", timeout=LEASE_SECONDS)
rival = second.lock("job", timeout=LEASE_SECONDS, sleep=0.01, thread_local=False)

assert holder.acquire(blocking=False)
assert holder.reacquire()  # the script is loaded under the old leader

with ThreadPoolExecutor() as pool:
    waiting = pool.submit(rival.acquire, blocking_timeout=60)
    print("kill the leader", flush=True)
    sys.stdin.readline()

    assert holder.owned()
    assert holder.reacquire()
    assert holder.extend(LEASE_SECONDS)
    assert second.ttl("job") > LEASE_SECONDS
    assert not waiting.done(), waiting.result()

    old_token = holder.local.token
    holder.release()
    assert waiting.result()

try:
    holder.do_release(old_token)
except LockNotOwnedError:
    pass
else:
    sys.exit("the first holder released the second one's lock")
rival.release()
assert not holder.locked()
