import os
import pathlib
import re
import subprocess
import sys

import pytest
import redis
from support import OTHER_NODE, PATIENCE

import latchkey

ROOT = pathlib.Path(os.environ["TEST_CHECKOUT"])
MANUAL = (ROOT / "docs/python.md").read_text()


def run_examples(page):
    """Run all of a page's code as one program, on a node that has no data or locks."""
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    with redis.Redis.from_url(f"redis://{OTHER_NODE}") as store:
        store.flushall()
    command = [sys.executable, "-c", re.sub(r"127\.0\.0\.1:700\d", OTHER_NODE, code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stderr, done.returncode) == ("", 0)
    return done.stdout.splitlines()


def test_the_manuals_examples_print_what_their_comments_say():
    assert run_examples(MANUAL) == re.findall(r"print\(.*\)  # (.*)", MANUAL)


def test_the_readmes_example():
    assert run_examples((ROOT / "sdk/python/README.md").read_text()) == ["invoice 1"]


@pytest.mark.parametrize("kind", ["Client", "Lease", "Leadership", "Election"])
def test_both_clients_have_the_methods_of_the_manual(kind):
    threaded, asynchronous = (
        {name for name in dir(getattr(module, kind)) if name[0] != "_"} for module in (latchkey, latchkey.asyncio)
    )
    assert threaded == asynchronous
    assert {name for name in threaded if f"`{name}" not in MANUAL} == set()


def test_the_manual_has_every_option():
    options = [*latchkey.ClientOptions.__annotations__, *latchkey.LockOptions.__annotations__]
    assert [option for option in options if f"`{option}`" not in MANUAL] == []


def test_the_package_is_marked_as_typed():
    assert pathlib.Path(latchkey.__file__).with_name("py.typed").exists()
