"""Runs a few tests in a JVM of their own, against a broker of their own."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from harness.broker import Broker

TARGET = Path(__file__).resolve().parent / "target"
PASSED = "passed"
TESTS_PER_SHARD = 12
SHARD_SECONDS = 1200

# The destinations that the kit's user guide asks for.
QUEUES = ["MY_QUEUE", "MY_QUEUE2", "testQ0", "testQ1", "testQ2", "testQueue2", "Q2"]
TOPICS = ["MY_TOPIC", "MY_TOPIC2", "testT0", "testT1", "testT2"]


def divide(tests: list[str]) -> list[list[str]]:
    """Makes shards that each hold tests of one class. The kit's slowest classes come first."""
    shards = []
    for _, group in groupby(sorted(tests), lambda test: test.partition("#")[0]):
        methods = list(group)
        starts = range(0, len(methods), TESTS_PER_SHARD)
        shards += [methods[start : start + TESTS_PER_SHARD] for start in starts]
    return shards[::-1]


@dataclass(frozen=True)
class Jvm:
    kit: Path | None
    client: str
    receive_timeout_ms: int

    def list_tests(self, packages: list[str]) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="baton-tck-") as directory:
            answers = Path(directory, "answers")
            subprocess.run([*self._command({}), "list", answers, *packages], check=True)
            return answers.read_text().splitlines()

    def run(self, tests: list[str], log_path: Path) -> dict[str, str]:
        """Returns each test's outcome: `PASSED`, or why not."""
        with tempfile.TemporaryDirectory(prefix="baton-tck-") as directory:
            answers = Path(directory, "answers")
            answers.touch()
            # Not --dev: the tests expect a wrong password to be refused.
            broker = Broker(Path(directory, "data"), log_path.with_suffix(".broker"), dev=False)
            try:
                broker.start()
                for queue in QUEUES:
                    broker.create(queue)
                for topic in TOPICS:
                    broker.admin("topic_create", name=topic)
                command = [*self._command(self._properties(broker, directory)), "run", answers]
                ending = _run_logged([*command, *tests], log_path)
                if broker.process.poll() is not None or "panicked" in broker.log:
                    return dict.fromkeys(tests, "the broker failed")
            finally:
                broker.discard()
            outcomes = dict(line.split("\t", 1) for line in answers.read_text().splitlines())
        return {test: outcomes.get(test, f"no result: {ending}") for test in tests}

    def _properties(self, broker: Broker, directory: str) -> dict[str, object]:
        return {
            "baton.client": self.client,
            "baton.url": broker.url,
            "java.io.tmpdir": directory,
            "jms_timeout": self.receive_timeout_ms,
            "password": broker.secret,
            "platform.mode": "standalone",
            "user": "admin",
            "vehicle": "standalone",
        }

    def _command(self, properties: dict[str, object]) -> list[str]:
        class_path = [TARGET / "classes", (TARGET / "class-path").read_text(), self.kit]
        return [
            "java",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Xmx256m",
            *(f"-D{name}={value}" for name, value in properties.items()),
            "-cp",
            os.pathsep.join(str(entry) for entry in class_path if entry),
            "baton.tck.Runner",
        ]


def _run_logged(command: list[str | Path], log_path: Path) -> str:
    """Says how the JVM ended."""
    with log_path.open("w") as log:
        try:
            finished = subprocess.run(command, stdout=log, stderr=log, timeout=SHARD_SECONDS)
        except subprocess.TimeoutExpired:
            return f"the JVM was stopped after {SHARD_SECONDS} s"
    return f"the JVM exited with status {finished.returncode}"
