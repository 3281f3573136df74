"""RQ's two sides: `work PORT` runs a worker, and `submit PORT...` gives it jobs and checks them."""

import sys
import time
from datetime import timedelta

import redis
from rq import Queue, Retry, Worker, get_current_job
from rq.job import Job

DELAY_SECONDS = 2


def attempt(name: str, failures: int = 0) -> float:
    """Fails some times, then returns the time. Each run is counted."""
    if get_current_job().connection.hincrby("runs", name) <= failures:
        raise RuntimeError("a planned failure")
    return time.time()


def await_finish(job: Job) -> None:
    while not job.is_finished:
        time.sleep(0.02)


def submit(connection: redis.Redis) -> None:
    queue = Queue(connection=connection)
    task = "rq_jobs.attempt"
    await_finish(queue.enqueue(task, "first"))

    submitted = time.time()
    delayed = queue.enqueue_in(timedelta(seconds=DELAY_SECONDS), task, "delayed")
    retried = queue.enqueue(task, "retried", 2, retry=Retry(max=2, interval=1))
    dependent = queue.enqueue(task, "dependent", depends_on=delayed)
    hopeless = queue.enqueue(task, "hopeless", 99, retry=Retry(max=1))
    plain = [queue.enqueue(task, f"plain-{i}") for i in range(5)]
    print("kill the leader", flush=True)
    sys.stdin.readline()
    plain += [queue.enqueue(task, f"plain-{i}") for i in range(5, 10)]

    for job in [delayed, retried, dependent, *plain]:
        await_finish(job)
    while hopeless.id not in queue.failed_job_registry:
        time.sleep(0.02)

    runs = {name.decode(): int(count) for name, count in connection.hgetall("runs").items()}
    once = ["first", "delayed", "dependent"] + [f"plain-{i}" for i in range(10)]
    assert runs == {"retried": 3, "hopeless": 2, **dict.fromkeys(once, 1)}, runs
    assert delayed.result > submitted + DELAY_SECONDS - 1  # RQ schedules in whole seconds
    assert dependent.result >= delayed.result
    assert queue.failed_job_registry.get_job_ids() == [hopeless.id]


if __name__ == "__main__":
    node = redis.Redis("127.0.0.1", int(sys.argv[2]))
    if sys.argv[1] == "work":
        Worker(["default"], connection=node).work(with_scheduler=True, logging_level="WARNING")
    else:
        submit(node)
