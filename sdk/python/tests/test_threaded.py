import concurrent.futures
import threading
from datetime import UTC, datetime, timedelta

import pytest
import redis
from support import HOUR, NODE, PATIENCE, eventually, waiters

import latchkey
from latchkey import _clock


@pytest.fixture
def suspend(monkeypatch):
    """Does what a suspension does: the boot clock moves on, while timers stay where they are."""
    now = _clock.now
    return lambda seconds: monkeypatch.setattr(_clock, "now", lambda: now() + seconds)


def test_a_block_holds_its_lock(client, name):
    with client.lock(name, ttl=HOUR, note="grüß") as lease:
        assert isinstance(lease.lost, threading.Event)
        assert not lease.lost.wait(0.01)
        assert 0.8 * HOUR < lease.remaining <= 0.9 * HOUR
        info = client.info(name)
        assert (info.mode, info.limit, info.waiters) == ("exclusive", None, [])
        assert [(holder.token, holder.note, holder.holds) for holder in info.holders] == [(lease.token, "grüß", 1)]
        assert client.names(name) == [name]
        with pytest.raises(latchkey.NotAcquired, match=name):
            client.lock(name, wait=0)
    assert client.info(name) is None
    assert lease.lost.is_set()
    with pytest.raises(latchkey.Fenced, match="was released"):
        lease.do("INCR", name)
    lease.release()


def test_threads_take_turns(client, store, name):
    def count():
        with client.lock(name):
            store.set(name, int(store.get(name) or 0) + 1)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for counting in [pool.submit(count) for _ in range(40)]:
            counting.result()
    assert store.get(name) == b"40"


def test_a_lease_serves_one_block(client, name):
    lease = client.lock(name)
    with lease, pytest.raises(RuntimeError, match="its own call"), lease:
        pass
    with pytest.raises(RuntimeError, match="its own call"), lease:
        pass


def test_leaving_a_block_reports_a_loss_but_hides_no_other_error(client, name):
    with pytest.raises(latchkey.LockLost, match="broken"), client.lock(name, ttl=HOUR):
        assert client.break_lock(name) == 1
    with pytest.raises(ZeroDivisionError), client.lock(name, ttl=HOUR) as lease:
        _ = client.break_lock(name, token=lease.token) / 0


def test_a_lock_in_another_mode_is_the_nodes_error(client, name):
    with client.lock(name, limit=2), pytest.raises(redis.ResponseError, match="LIMIT 2"):
        client.lock(name, limit=3)


def test_a_lock_can_stay_taken(client, name):
    lease = client.lock(name, ttl=10, first_ttl=2 * HOUR)
    assert client.info(name).holders[0].ttl > HOUR
    lease.release(after=HOUR)
    assert lease.lost.is_set()
    assert HOUR / 2 < client.info(name).holders[0].ttl <= HOUR


def test_a_lock_can_stay_taken_at_level_1(relay, name):
    relay.answers[b"AFTER"] = b"-ERR syntax error\r\n"
    with latchkey.Client(relay.addr) as client:
        client.lock(name).release(after=HOUR)
        assert client.info(name).holders[0].ttl > HOUR / 2


def test_history(client, name):
    with client.lock(name, owner="me", note="why") as lease:
        pass
    released, granted = client.history(name)
    assert (granted.event, released.event) == ("granted", "released")
    assert (granted.name, granted.token, granted.owner, granted.note) == (name, lease.token, "me", "why")
    assert (granted.user, granted.address.split(":")[0]) == ("default", "127.0.0.1")
    assert abs(datetime.now(UTC) - granted.time) < timedelta(minutes=30)
    assert client.history(name, since=granted.time) == [released, granted]
    assert client.history(name, since=released.time + timedelta(milliseconds=1)) == []
    assert client.history(name, count=1) == [released]
    with pytest.raises(TypeError, match="expected a datetime"):
        client.history(since=5)


def test_a_suspension_past_the_lease_ends_it(client, name, suspend):
    asked, awaited = client.lock(name + ":asked", ttl=HOUR), client.lock(name + ":awaited", ttl=HOUR)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(awaited.lost.wait, HOUR / 20)
        eventually(waiting.running)
        suspend(HOUR)
        assert asked.lost.is_set()
        assert waiting.result(PATIENCE)
    assert asked.remaining == 0
    with pytest.raises(latchkey.Fenced, match="could not be renewed in time"):
        asked.do("INCR", name)


def test_a_shorter_suspension_brings_the_renewal_forward(client, name, suspend):
    with client.lock(name, ttl=HOUR) as lease:
        suspend(HOUR / 2)
        eventually(lambda: lease.remaining > 0.8 * HOUR)


def test_closing_ends_everything_and_releases_nothing(client, name):
    threads = set(threading.enumerate())
    closing = latchkey.Client(NODE)
    lease = closing.lock(name, ttl=HOUR, watch_breaks=True)
    leaders = closing.election(name).observe()
    next(leaders)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting, observing = pool.submit(closing.lock, name), pool.submit(list, leaders)
        eventually(lambda: waiters(client, name) == 1)
        closing.close()
        assert isinstance(waiting.exception(PATIENCE), latchkey.Closed)
        assert observing.result(PATIENCE) == []
    assert set(threading.enumerate()) <= threads
    assert lease.lost.is_set()
    with pytest.raises(latchkey.LockLost, match="closed"):
        lease.release()
    with pytest.raises(latchkey.Closed):
        closing.info(name)
    closing.close()
    eventually(lambda: waiters(client, name) == 0)
    assert client.info(name).holders[0].token == lease.token


def test_an_observer_that_is_dropped_stops_listening(client, store, name):
    def listeners():
        return store.pubsub_numsub(f"__lock__:{name}")[0][1]

    for _ in client.election(name).observe():
        eventually(lambda: listeners() == 1)
        break
    eventually(lambda: listeners() == 0)
