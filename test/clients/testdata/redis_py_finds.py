"""Writes once, with no retry, to the master that redis-py's Sentinel finds under a name."""

import sys

from redis.sentinel import Sentinel

name, user, password, *ports = sys.argv[1:]
login = {"username": user or None, "password": password or None}
sentinel = Sentinel([("127.0.0.1", int(port)) for port in ports], sentinel_kwargs=login)
assert sentinel.master_for(name, **login).set("found", name)
