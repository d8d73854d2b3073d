"""The main job: the example workers keep strict order while they and the broker are killed."""

import os
import random
import signal
import subprocess
import sys
from collections import Counter

import pytest

from harness.broker import DEAD_LETTER_QUEUE, REPOSITORY, TOKEN
from harness.links import bodies
from harness.waiting import eventually, wait_until

SEED = int(os.environ.get("INTEROP_SEED", "1"))
BATCH = 200
MOST_ROUNDS = 20
BROKER = "broker"
TEAMS = {
    "python": ["python"] * 3,
    "java": ["java"] * 3,
    "mixed": ["python", "java", "python"],
}


class Job:
    """Three workers that copy numbered messages from IN to OUT."""

    def __init__(self, broker, commands):
        self.broker = broker
        self.commands = commands
        self.workers = {}
        self.seat_by_pid = {}
        self.fed = 0
        broker.create("TOKEN", token="true")
        broker.create("IN")
        broker.create("OUT")
        broker.put("TOKEN", [TOKEN])

    def start_worker(self, seat):
        worker = subprocess.Popen([*self.commands[seat], self.broker.url, "TOKEN", "IN", "OUT"])
        self.workers[seat] = worker
        self.seat_by_pid[worker.pid] = seat

    def wait_until_idle(self):
        """Everything is processed, one worker holds the token and the others wait for it."""

        def states():
            workers = self.broker.admin("token_status", queue="TOKEN")["workers"]
            return [worker["state"] for worker in workers]

        self.broker.expect("IN", depth=0)
        eventually(states, ["holding_idle", "waiting", "waiting"])

    def feed(self, count):
        with self.broker.connect() as client:
            transaction = client.transaction()
            numbers = range(self.fed, self.fed + count)
            client.sender("IN").send_all(map(str, numbers), transaction)
            transaction.commit()
        self.fed += count

    def wait_for_output(self, depth):
        wait_until(lambda: self.broker.depth("OUT") >= depth, f"{depth} results")

    def kill_and_replace(self, victims):
        """Says whether work remained after the kill, which proves that it came mid-run."""
        if victims == BROKER:
            self.broker.crash_and_restart()
            return self.broker.depth("IN") > 0
        for seat in victims:
            self.workers[seat].kill()
        work_remained = self.broker.depth("IN") > 0
        for seat in victims:
            assert self.workers[seat].wait() == -signal.SIGKILL
            self.start_worker(seat)
        return work_remained

    def stop_workers(self):
        for worker in self.workers.values():
            worker.kill()
            worker.wait()

    def finish(self):
        """Checks the queues, and returns how many messages each seat processed."""
        self.wait_until_idle()
        self.stop_workers()
        self.broker.expect("TOKEN", depth=1, held=0, uncommitted_puts=0)
        assert bodies(self.broker.consume("TOKEN")) == [TOKEN]
        assert self.broker.depth(DEAD_LETTER_QUEUE) == 0
        results = self.broker.browse("OUT")
        assert bodies(results) == [str(number) for number in range(self.fed)]
        return Counter(self.seat_by_pid[each.message.properties["worker"]] for each in results)


@pytest.fixture(params=TEAMS)
def job(request, broker, java):
    def command(language):
        if language == "python":
            return [sys.executable, REPOSITORY / "examples/python/token_worker.py"]
        return [*java, "-jar", request.getfixturevalue("java_example") / "token-worker.jar"]

    job = Job(broker, [command(language) for language in TEAMS[request.param]])
    try:
        for seat in range(3):
            job.start_worker(seat)
        job.wait_until_idle()
        yield job
    finally:
        job.stop_workers()


def test_order_holds_while_workers_and_the_broker_are_killed(job):
    chance = random.Random(SEED)
    # Killing all three at once is sure to hit whoever holds the token.
    kills_due = [BROKER, BROKER, BROKER, [0], [1], [2], [0, 1, 2]]
    chance.shuffle(kills_due)

    for _ in range(MOST_ROUNDS):
        kill_at = job.fed + chance.randint(1, BATCH // 5)
        job.feed(BATCH)
        job.wait_for_output(kill_at)
        if job.kill_and_replace(kills_due[-1]):
            kills_due.pop()
        job.wait_until_idle()
        if not kills_due:
            break

    shares = job.finish()
    assert kills_due == [], "these kills never came while work remained"
    assert sorted(shares) == [0, 1, 2]


def test_three_workers_share_evenly(job):
    job.feed(600)
    shares = job.finish()
    # A worker that the scheduler holds up between turns may miss one.
    assert [shares[seat] for seat in range(3)] == pytest.approx([200] * 3, rel=0.2)
