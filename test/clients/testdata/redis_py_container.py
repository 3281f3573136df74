"""Starts nodes on 0.0.0.0 as in a container, and follows their Sentinel answers.

It must run in network and host name namespaces of its own.
"""

import socket
import subprocess
import sys
import time

from redis import Redis, RedisError
from redis.sentinel import Sentinel

program, folder = sys.argv[1:]
socket.sethostname("c0ffee-container")
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
for ip in ["192.0.2.1", "192.0.2.2", "192.0.2.3"]:
    subprocess.run(["ip", "address", "add", ip + "/32", "dev", "lo"], check=True)


def start(name: str, port: int, *flags: str) -> None:
    with open(f"{folder}/{name}.log", "w") as log:
        flags += ("--id", name, "--dir", f"{folder}/{name}", "--listen", f"0.0.0.0:{port}", "--insecure")
        subprocess.Popen([program, *flags], stdout=log, stderr=log)


def master_of(ip: str, port: int) -> tuple:
    sentinel = Sentinel([(ip, port)])
    for _ in range(500):
        try:
            Redis(ip, port).set("ready", 1)
            master = sentinel.discover_master("mymaster")
            break
        except RedisError:
            time.sleep(0.1)
    assert sentinel.master_for("mymaster").set("k", "v")
    return master


start("alone", 7000)
for name, port in [("a", 7001), ("b", 7002)]:
    start(name, port, "--peers", "a=192.0.2.2:8001,b=192.0.2.3:8002")

# A node on its own names the address at which it was asked, and a member the one that its peers use.
assert master_of("192.0.2.2", 7000) == ("192.0.2.2", 7000)
assert master_of("127.0.0.1", 7000) == ("127.0.0.1", 7000)
assert master_of("192.0.2.1", 7001) in [("192.0.2.2", 7001), ("192.0.2.3", 7002)]
assert master_of("192.0.2.1", 7001) == master_of("127.0.0.1", 7002)
with open(f"{folder}/a.log") as log:
    assert "--advertise" in log.read()
