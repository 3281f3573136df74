import asyncio
import concurrent.futures
import contextlib
import threading

import pytest
from support import HOUR, NODE, PATIENCE, eventually, in_asyncio, waiters

import latchkey
from latchkey import _clock


def connect(addr=NODE):
    return latchkey.asyncio.Client(addr, timeout=PATIENCE)


async def until(condition):
    await asyncio.to_thread(eventually, condition)


async def work_until_broken(client, name):
    await client.break_lock(name)
    await asyncio.sleep(HOUR)


@in_asyncio
async def test_a_loss_cancels_the_block(name):
    async with connect() as client:
        with pytest.raises(latchkey.LockLost, match="broken"):
            async with client.lock(name, ttl=HOUR, watch_breaks=True) as lease:
                await work_until_broken(client, name)
        assert lease.lost.is_set()
        assert asyncio.current_task().cancelling() == 0


@in_asyncio
async def test_the_loss_of_an_outer_lease_passes_through_an_inner_block(name):
    async with connect() as client:
        with pytest.raises(latchkey.LockLost, match="outer"):
            async with client.lock(name + ":outer", watch_breaks=True), client.lock(name, ttl=HOUR):
                await work_until_broken(client, name + ":outer")
        assert await client.info(name) is None


@in_asyncio
async def test_a_cancellation_from_outside_is_not_taken_for_the_loss(name):
    async def hold(client):
        async with client.lock(name, watch_breaks=True):
            try:
                await work_until_broken(client, name)
            except asyncio.CancelledError:
                holding.cancel()
                await asyncio.sleep(HOUR)

    async with connect() as client:
        holding = asyncio.create_task(hold(client))
        await asyncio.wait([holding])
        assert holding.cancelled()


@in_asyncio
async def test_a_fenced_command_leaves_no_cancellation_behind(name, store):
    async def write(client):
        async with client.lock(name, ttl=HOUR) as lease:
            store.execute_command("LOCK.BREAK", name)
            await lease.do("INCR", name)

    async with connect() as client:
        with pytest.raises(latchkey.Fenced):
            await write(client)
        assert await client.info(name) is None


@in_asyncio
async def test_a_block_that_never_yields_still_learns_of_its_loss(name, monkeypatch):
    async def compute(client):
        async with client.lock(name, ttl=HOUR) as lease:
            monkeypatch.setattr(_clock, "now", lambda now=_clock.now: now() + HOUR)
            assert lease.lost.is_set()

    async with connect() as client:
        with pytest.raises(latchkey.LockLost, match="could not be renewed"):
            await compute(client)
        assert await client.info(name) is None


@in_asyncio
async def test_a_release_inside_the_block_cancels_nothing(name):
    async with connect() as client, client.election(name).campaign("me") as leadership:
        await leadership.resign()
        assert await client.election(name).leader() is None
        assert [event.event for event in await client.history(name)] == ["released", "granted"]


@in_asyncio
async def test_a_cancelled_block_releases_even_if_it_is_cancelled_again(client, name):
    async def hold():
        async with connect() as own, own.lock(name, ttl=HOUR):
            entered.set()
            await asyncio.sleep(HOUR)

    entered, holding = asyncio.Event(), asyncio.create_task(hold())
    await entered.wait()
    for _ in range(2):
        holding.cancel()
        await asyncio.sleep(0)
    await asyncio.wait([holding])
    assert holding.cancelled()
    await until(lambda: client.info(name) is None)


@in_asyncio
async def test_a_cancelled_waiter_leaves_the_queue(client, name):
    async with connect() as own, own.lock(name):
        waiting = asyncio.ensure_future(own.lock(name))
        await until(lambda: waiters(client, name) == 1)
        waiting.cancel()
        await until(lambda: waiters(client, name) == 0)


@in_asyncio
async def test_a_grant_on_its_way_to_a_cancelled_waiter_is_given_back(client, relay, name):
    relay.mute_after = b"LOCK.ACQUIRE"
    async with connect(relay.addr) as own:
        waiting = asyncio.ensure_future(own.lock(name, ttl=HOUR))
        await until(relay.has_muted.is_set)
        assert client.info(name).holders
        waiting.cancel()
        await until(lambda: client.info(name) is None)
        relay.hang_up()


@in_asyncio
async def test_a_cancelled_acquire_that_arrives_after_its_withdrawal_is_given_back(client, relay, name):
    relay.delay = b"LOCK.ACQUIRE"
    async with connect(relay.addr) as own:
        waiting = asyncio.ensure_future(own.lock(name, ttl=HOUR))
        await until(lambda: relay.count(b"LOCK.ACQUIRE"))
        waiting.cancel()
        await until(lambda: relay.count(b"LOCK.RELEASE") > 1)
        relay.go_on.set()
        await asyncio.wait([waiting])
        assert client.info(name) is None


@in_asyncio
async def test_a_cancellation_does_not_wait_long_for_a_silent_node(relay, name, monkeypatch):
    monkeypatch.setattr("latchkey._queue.CLEANUP_TIMEOUT", 0.1)
    relay.mute_after = b"LOCK."
    async with connect(relay.addr) as own:
        waiting = asyncio.ensure_future(own.lock(name))
        await until(relay.has_muted.is_set)
        waiting.cancel()
        await asyncio.wait([waiting], timeout=PATIENCE / 2)
        assert waiting.cancelled()


@in_asyncio
async def test_a_cancellation_at_any_step_leaves_nothing_behind(name):
    async def hold(client, name):
        async with client.lock(name, ttl=HOUR):
            pass

    async with connect() as client:
        for steps in range(60):
            holding = asyncio.create_task(hold(client, f"{name}:{steps}"))
            for step in range(steps):
                await asyncio.sleep(0.0002 * (step % 2))
            holding.cancel()
            await asyncio.wait([holding])
        while await client.names(name + "*"):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@in_asyncio
async def test_a_full_executor_holds_up_no_connection(name):
    loop, done = asyncio.get_running_loop(), threading.Event()
    loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(1))
    loop.run_in_executor(None, done.wait)
    try:
        async with connect(NODE.replace("127.0.0.1", "localhost")) as client:
            assert await client.info(name) is None
    finally:
        done.set()


@in_asyncio
async def test_closing_leaves_no_task(client, name):
    before = asyncio.all_tasks()
    async with connect() as own:
        lease = await own.lock(name, watch_breaks=True)
        waiting = asyncio.ensure_future(own.lock(name))
        await until(lambda: waiters(client, name) == 1)
    with pytest.raises(latchkey.Closed):
        await waiting
    assert await lease.lost.wait()
    assert asyncio.all_tasks() == before


def test_a_client_serves_one_loop_at_a_time(name):
    client = connect()
    with contextlib.closing(asyncio.new_event_loop()) as first:
        assert first.run_until_complete(client.info(name)) is None
        with pytest.raises(RuntimeError, match="another event loop"):
            asyncio.run(client.info(name))

    async def again():
        async with client:
            return await client.info(name)

    assert asyncio.run(again()) is None


@in_asyncio
async def test_a_burst_of_guarded_calls_shares_a_few_connections(name, relay):
    async with connect(relay.addr) as client, client.lock(name, ttl=HOUR) as lease:
        counts = await asyncio.gather(*(lease.do("INCR", name) for _ in range(1000)))
    assert sorted(counts) == list(range(1, 1001))
    assert relay.count(b"raft") < 500  # each new connection asks for INFO raft
