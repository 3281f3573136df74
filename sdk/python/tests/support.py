import asyncio
import contextlib
import functools
import os
import socket
import threading
import time

NODE = os.environ["TEST_NODE"]
# This one is of another cluster.
OTHER_NODE = os.environ["TEST_OTHER_NODE"]

PATIENCE = 60
# A lease that no test outlasts, nor sees renewed.
HOUR = 3600
# A lease for a test to wait out. It bears a stall of about 2 s.
SHORT = 4


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def waiters(client, name):
    info = client.info(name)
    return len(info.waiters) if info else 0


def in_asyncio(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 2 * PATIENCE))

    return run


class Relay:
    """Stands between a client and a node, and can answer in the node's place or hold its replies back."""

    def __init__(self):
        self.target = NODE
        self.requests = []
        # The next request that contains one of these keys gets the value for a reply, and goes no further.
        self.answers = {}
        # The connection of a request that contains this gets no more replies.
        self.mute_after = None
        self.has_muted = threading.Event()
        # A request that contains this waits for `go_on`, and is then passed on even if its sender has hung up.
        self.delay = None
        self.go_on = threading.Event()
        self._muted = set()
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.addr = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def count(self, word):
        return sum(word in request for request in self.requests)

    def hang_up(self):
        for each in list(self._sockets):
            _shut(each)

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.hang_up()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                host, port = self.target.split(":")
                far = socket.create_connection((host, int(port)))
                self._sockets += near, far
                threading.Thread(target=self._pass_requests, args=[near, far], daemon=True).start()
                threading.Thread(target=self._pass_replies, args=[near, far], daemon=True).start()

    def _pass_requests(self, near, far):
        with near, contextlib.suppress(OSError):
            while request := near.recv(1 << 16):
                self.requests.append(request)
                if self.mute_after and self.mute_after in request:
                    self._muted.add(near)
                if self.delay and self.delay in request:
                    self.go_on.wait(PATIENCE)
                if word := next((word for word in self.answers if word in request), None):
                    near.sendall(self.answers.pop(word))
                else:
                    far.sendall(request)
        _shut(far)

    def _pass_replies(self, near, far):
        with far, contextlib.suppress(OSError):
            while reply := far.recv(1 << 16):
                if near in self._muted:
                    self.has_muted.set()
                else:
                    near.sendall(reply)
        _shut(near)


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
