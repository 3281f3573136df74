"""Forks, Ctrl-C and the interpreter's exit, each in a program of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest
from support import HOUR, NODE, PATIENCE, SHORT, eventually, waiters

PRELUDE = f"""
import asyncio, atexit, gc, multiprocessing, os, signal, sys, threading, time, warnings
import latchkey
latchkey._queue.CLEANUP_TIMEOUT = {PATIENCE}
warnings.filterwarnings("ignore", ".*multi-threaded.*")
signal.signal(signal.SIGINT, signal.default_int_handler)
ADDR, NAME = sys.argv[1:]
"""

ACQUIRING = {
    "threads": f"latchkey.Client(ADDR).lock(NAME, ttl={HOUR})",
    "asyncio": f"""
        async def main():
            await latchkey.asyncio.Client(ADDR).lock(NAME, ttl={HOUR})
        asyncio.run(main())
    """,
}


@pytest.fixture
def start(name):
    programs = []

    def start(code, addr=NODE):
        command = [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(code), addr, name]
        pipe = subprocess.PIPE
        programs.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True))
        return programs[-1]

    yield start
    for program in programs:
        with program:
            program.kill()


def output(program):
    return program.communicate(timeout=PATIENCE)[0]


def test_a_forked_child_has_its_own_connections_and_none_of_the_leases(start):
    program = start(f"""
        with latchkey.Client(ADDR) as client, client.lock(NAME, ttl={SHORT}, watch_breaks=True) as lease:
            if os.fork() == 0:
                assert lease.lost.is_set() and lease.lost.wait()
                for use in lambda: lease.do("INCR", NAME), lease.release:
                    try:
                        use()
                    except latchkey.LockLost as error:
                        print(type(error).__name__, "forked" in str(error))
                with client.lock(NAME + ":child") as own:
                    print("child", own.do("INCR", NAME))
                gc.collect()
                sys.exit()  # through both blocks
            os.wait()
            assert not lease.lost.wait({SHORT})
            print("parent", lease.do("INCR", NAME))
    """)
    assert output(program) == "Fenced True\nLockLost True\nchild 1\nparent 2\n"


def test_a_child_that_is_forked_from_a_coroutine(start):
    program = start(f"""
        async def child(client, lease):
            assert lease.lost.is_set()
            try:
                await lease.release()
            except latchkey.LockLost:
                async with client, client.lock(NAME + ":child") as own:
                    print("child", await own.do("INCR", NAME))
            gc.collect()

        async def main():
            async with latchkey.asyncio.Client(ADDR) as client:
                async with client.lock(NAME, ttl={HOUR}, watch_breaks=True) as lease:
                    forking = multiprocessing.get_context("fork")
                    process = forking.Process(target=lambda: asyncio.run(child(client, lease)))
                    process.start()
                    await asyncio.to_thread(process.join)
                    print("parent", await lease.do("INCR", NAME))
        asyncio.run(main())
    """)
    assert output(program) == "child 1\nparent 2\n"


def test_a_child_does_not_keep_its_dead_parent_in_a_queue(start, client, name):
    with client.lock(name):
        program = start("""
            threading.Thread(target=latchkey.Client(ADDR).lock, args=[NAME]).start()
            input()
            if os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
            sys.stdin.read()
            os._exit(0)
        """)
        eventually(lambda: waiters(client, name) == 1)
        print(file=program.stdin, flush=True)
        assert program.wait(PATIENCE) == -signal.SIGKILL
        eventually(lambda: waiters(client, name) == 0)


@pytest.mark.parametrize("kind", ACQUIRING)
def test_ctrl_c_gives_back_a_grant_that_is_on_its_way(start, client, relay, name, kind):
    relay.mute_after = b"LOCK.ACQUIRE"
    program = start(ACQUIRING[kind], relay.addr)
    assert relay.has_muted.wait(PATIENCE)
    assert client.info(name).holders
    program.send_signal(signal.SIGINT)
    eventually(lambda: client.info(name) is None)
    relay.hang_up()
    assert output(program).endswith("KeyboardInterrupt\n")


def test_ctrl_c_at_the_moment_of_the_grant_gives_it_back(start, client, name):
    program = start(f"""
        main, build = threading.main_thread().ident, latchkey.Lease.__init__
        def interrupt(*args):
            signal.pthread_kill(main, signal.SIGINT)
            interrupted.wait()
            build(*args)
        def handle(*_):
            interrupted.set()
            raise KeyboardInterrupt
        interrupted, latchkey.Lease.__init__ = threading.Event(), interrupt
        signal.signal(signal.SIGINT, handle)
        latchkey.Client(ADDR).lock(NAME, ttl={HOUR})
    """)
    assert output(program).endswith("KeyboardInterrupt\n")
    assert client.info(name) is None


def test_the_interpreter_exits_with_everything_left_open(start):
    program = start("""
        client = latchkey.Client(ADDR)
        def holding():
            with client.lock(NAME, watch_breaks=True):
                yield
        held, leaders = holding(), client.election(NAME).observe()
        next(held), next(leaders)
        threading.Thread(target=client.lock, args=[NAME], daemon=True).start()
        while not client.info(NAME).waiters:
            time.sleep(0.01)
    """)
    assert (output(program), program.returncode) == ("", 0)


def test_the_client_works_after_the_main_thread_has_ended(start):
    code = """
        client = latchkey.Client(ADDR)
        def work():
            threading.main_thread().join()
            lease = client.lock(NAME)
            atexit.register(lambda: print(lease.do("INCR", NAME), lease.release(), client.info(NAME)))
        threading.Thread(target=work).start()
    """
    assert output(start(code, NODE.replace("127.0.0.1", "localhost"))) == "1 None None\n"
