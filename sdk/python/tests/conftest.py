"""These tests need nodes, which test/sdk/python_test.go starts and names in the environment."""

import gc
import uuid

import pytest
import redis
from support import NODE, PATIENCE, Relay

import latchkey


@pytest.fixture
def name():
    """A name for the test's lock or key."""
    return f"test:{uuid.uuid4()}"


@pytest.fixture
def store():
    with redis.Redis.from_url(f"redis://{NODE}") as connected:
        yield connected


@pytest.fixture
def client():
    with latchkey.Client(NODE, timeout=PATIENCE) as connected:
        yield connected


@pytest.fixture
def relay():
    started = Relay()
    yield started
    started.close()


@pytest.fixture(autouse=True)
def _patient_cleanups(monkeypatch):
    """A loaded machine can stall for longer than the client gives a cleanup."""
    for module in "_cluster", "_grant", "_queue":
        monkeypatch.setattr(f"latchkey.{module}.CLEANUP_TIMEOUT", PATIENCE)


@pytest.fixture(autouse=True)
def _no_task_fails_unseen(caplog):
    yield
    gc.collect()
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []
