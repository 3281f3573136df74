import os
import ssl
import urllib.parse

import pytest
import redis
from support import HOUR, NODE, OTHER_NODE, PATIENCE, eventually

import latchkey

TLS_NODE, AUTHORITY, PASSWORD = (os.environ[name] for name in ("TEST_TLS_NODE", "TEST_AUTHORITY", "TEST_PASSWORD"))
NOT_APPLIED = b"-TRYAGAIN there is no leader: the command was not applied\r\n"


def connect(addrs, **options):
    with latchkey.Client(addrs, timeout=PATIENCE, **options) as client:
        return client.names("nothing")


def test_tls_and_passwords():
    trusting = ssl.create_default_context(cafile=AUTHORITY)
    url = f"rediss://:{urllib.parse.quote(PASSWORD, safe='')}@{TLS_NODE}"
    assert connect(url, tls=trusting, password="the URL's comes first") == []
    assert connect(TLS_NODE, tls=trusting, password=PASSWORD) == []
    assert connect(f"redis://{NODE}", tls=trusting) == []
    for addrs, options, reason in [
        (url, {}, "CERTIFICATE_VERIFY_FAILED"),
        (TLS_NODE, {"tls": True}, "CERTIFICATE_VERIFY_FAILED"),
        (TLS_NODE, {"tls": trusting}, "Authentication required"),
        (TLS_NODE, {"tls": trusting, "password": "wrong"}, "invalid username-password"),
        (TLS_NODE, {"password": PASSWORD}, "TLS"),
    ]:
        with pytest.raises(latchkey.Unavailable, match=reason):
            connect(addrs, **options)


def test_a_user_with_few_rights(store, name):
    user = name.replace(":", "-")
    store.execute_command("ACL", "SETUSER", user, "on", ">pw", f"~{name}", "+ping", "+info", "+@lock", "+set")
    with latchkey.Client(f"redis://{user}:pw@{NODE}") as client:
        with pytest.raises(redis.exceptions.NoPermissionError):
            client.lock("another's")
        with client.lock(name, watch_breaks=True) as lease:
            # It may not use MULTI, and the SET must not run without that.
            with pytest.raises(redis.exceptions.NoPermissionError):
                lease.transaction(("SET", name, "unguarded"))
            assert not store.exists(name)
            assert lease.do("SET", name, "guarded")


def test_a_url_chooses_the_database(store, name):
    with latchkey.Client(f"redis://{NODE}/3") as client, client.lock(name) as lease:
        lease.do("SET", name, "v")
    with redis.Redis.from_url(f"redis://{NODE}/3") as third:
        assert (store.get(name), third.get(name)) == (None, b"v")


def test_a_node_of_another_cluster_is_refused(relay, name, monkeypatch):
    with pytest.raises(latchkey.Unavailable, match="not to another"):
        connect(NODE, cluster_id="another")

    monkeypatch.setattr("latchkey._queue.CLEANUP_TIMEOUT", 0.1)
    with latchkey.Client(relay.addr, timeout=3) as client:
        relay.target = OTHER_NODE
        relay.hang_up()
        with pytest.raises(latchkey.Unavailable, match="it belongs to cluster"):
            client.lock(name, wait=0)


def test_a_redis_is_refused(relay):
    relay.answers[b"raft"] = b"$0\r\n\r\n"
    with pytest.raises(latchkey.Unavailable, match="not a member of a Latchkey cluster"):
        connect(relay.addr)


@pytest.mark.parametrize("reply", [b"$18\r\nraft_cluster_id:\r\n\r\n", NOT_APPLIED])
def test_a_node_that_is_not_ready_is_waited_for(relay, reply):
    relay.answers[b"raft"] = reply
    assert connect(relay.addr) == []


def test_a_guarded_command_is_sent_again_only_if_it_surely_was_not_applied(relay, name):
    with latchkey.Client(relay.addr, timeout=PATIENCE) as client, client.lock(name, ttl=HOUR) as lease:
        relay.answers[b"LOCK.GUARD"] = NOT_APPLIED
        assert lease.do("INCR", name) == 1
        relay.answers[b"LOCK.GUARD"] = NOT_APPLIED
        assert lease.do("EVAL", "return 7", 0) == 7

        relay.answers[b"LOCK.GUARD"] = b"-UNCERTAIN it may have been applied\r\n"
        with pytest.raises(latchkey.Uncertain, match="it may have been applied"):
            lease.do("INCR", name)
        assert relay.count(b"LOCK.GUARD") == 5


def test_a_guarded_command_is_not_lost_to_an_idle_connection_that_was_closed(client, store, name):
    with client.lock(name, ttl=HOUR) as lease:
        assert store.client_kill_filter(_type="normal", skipme=True) > 0
        eventually(lambda: len(store.client_list("normal")) == 1)
        assert lease.do("INCR", name) == 1


def test_a_release_that_no_node_answers(relay, name, caplog):
    client = latchkey.Client(relay.addr, timeout=3)
    with client.lock(name, ttl=HOUR) as lease:
        relay.close()
    assert "is left to run out" in caplog.text
    with pytest.raises(latchkey.Unavailable, match=relay.addr):
        lease.release()
    client.close()
