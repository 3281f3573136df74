"""Serves the scenes with the threaded client, or with --asyncio the other. test/sdk/doc.go has the protocol."""

import asyncio
import json
import ssl
import sys
import threading
from dataclasses import asdict
from datetime import UTC, datetime

import latchkey

writing = threading.Lock()


def write(request, **fields):
    with writing:
        print(json.dumps({"id": request["id"], **fields}), flush=True)


def client_options(request):
    return {
        "timeout": request["timeout"] / 1000,
        "password": request.get("password"),
        "tls": ssl.create_default_context(cafile=request["ca"]) if "ca" in request else None,
        "decode_responses": True,
    }


def lock_options(request):
    return {
        "ttl": request["ttl"] / 1000,
        "wait": request["wait"] / 1000 if "wait" in request else None,
        "watch_breaks": request.get("watch", False),
        **{name: request[name] for name in ("shared", "limit", "note", "owner") if name in request},
    }


def described(leader):
    return leader and {"value": leader.value, "token": leader.token}


def listed(events):
    return [{**asdict(event), "time": round(event.time.timestamp() * 1000)} for event in events]


class Driver:
    """Makes each request's call. With asyncio, its result is yet to be awaited."""

    def __init__(self):
        self.client = None
        self.leases = {}

    def take(self, request):
        if request["op"] == "campaign":
            return self.client.election(request["name"]).campaign(request["value"], ttl=request["ttl"] / 1000)
        return self.client.lock(request["names"], **lock_options(request))

    def history(self, request):
        options = {"count": request["count"]} if "count" in request else {}
        since = datetime.fromtimestamp(request["since"] / 1000, UTC) if "since" in request else None
        return self.client.history(request["name"], since=since, **options)

    def use_lease(self, request):
        lease = self.leases[request["lease"]]
        return {
            "do": lambda: lease.do(*request["command"]),
            "transaction": lambda: lease.transaction(*request["commands"]),
            "attach": lambda: lease.attach(*request["keys"]),
            "put": lambda: lease.put(request["key"], request["value"]),
            "unlock": lambda: lease.release(),
            "resign": lambda: lease.resign(),
        }[request["op"]]()


class Threaded(Driver):
    def run(self):
        for line in sys.stdin.buffer:
            threading.Thread(target=self.answer, args=[json.loads(line)], daemon=True).start()

    def answer(self, request):
        try:
            write(request, value=self.serve(request))
        except Exception as error:
            write(request, error=type(error).__name__, message=str(error))

    def serve(self, request):
        match request["op"]:
            case "connect":
                self.client = latchkey.Client(request["addrs"], **client_options(request))
            case "lock" | "campaign":
                lease = self.leases[request["id"]] = self.take(request)
                threading.Thread(target=self.report_loss, args=[request, lease], daemon=True).start()
                return lease.token
            case "held":
                return not self.leases[request["lease"]].lost.is_set()
            case "leader":
                return described(self.client.election(request["name"]).leader())
            case "observe":
                for leader in self.client.election(request["name"]).observe():
                    write(request, event="leader", value=described(leader))
            case "history":
                return listed(self.history(request))
            case "names":
                return self.client.names(request["name"])
            case _:
                return self.use_lease(request)
        return None

    def report_loss(self, request, lease):
        lease.lost.wait()
        write(request, event="lost")


class Asynchronous(Driver):
    def run(self):
        asyncio.run(self.read())

    async def read(self):
        self.tasks = []
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            self.tasks.append(asyncio.create_task(self.answer(json.loads(line))))

    async def answer(self, request):
        try:
            write(request, value=await self.serve(request))
        except Exception as error:
            write(request, error=type(error).__name__, message=str(error))

    async def serve(self, request):
        match request["op"]:
            case "connect":
                self.client = latchkey.asyncio.Client(request["addrs"], **client_options(request))
            case "lock" | "campaign":
                lease = self.leases[request["id"]] = await self.take(request)
                self.tasks.append(asyncio.create_task(self.report_loss(request, lease)))
                return lease.token
            case "held":
                return not self.leases[request["lease"]].lost.is_set()
            case "leader":
                return described(await self.client.election(request["name"]).leader())
            case "observe":
                async for leader in self.client.election(request["name"]).observe():
                    write(request, event="leader", value=described(leader))
            case "history":
                return listed(await self.history(request))
            case "names":
                return await self.client.names(request["name"])
            case _:
                return await self.use_lease(request)
        return None

    async def report_loss(self, request, lease):
        await lease.lost.wait()
        write(request, event="lost")


if __name__ == "__main__":
    (Asynchronous if sys.argv[1:] == ["--asyncio"] else Threaded)().run()
