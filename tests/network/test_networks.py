"""The whole test, briefly: it passes real faults, and fails planted ones."""

import os
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest

from scenarios import SCENARIOS
from verdicts import each_once_and_in_order

RUN = Path(__file__).with_name("run")
MOST_SECONDS = 600
PLANTED = "planted"

Runs = dict[str, Future[subprocess.CompletedProcess[str]]]


@pytest.fixture(scope="module")
def runs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Runs]:
    """They mostly wait for heartbeats to be missed, so they do that side by side."""
    options = {name: ["--scenarios", name] for name in SCENARIOS}
    options[PLANTED] = ["--plant", "wrong-commit", "wrong-backout", "leak"]
    with ThreadPoolExecutor(3) as pool:
        yield {
            name: pool.submit(
                subprocess.run,
                [RUN, "--messages", "1000", "--rate", "300", *own],
                env=os.environ | {"TMPDIR": str(tmp_path_factory.mktemp(name))},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=MOST_SECONDS,
            )
            for name, own in options.items()
        }


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_message_arrives_once_and_in_order(runs: Runs, name: str) -> None:
    done = runs[name].result()
    assert done.returncode == 0, done.stdout
    assert re.search(rf"{name}: (\d[\d,]{{4,}}) put and \1 read", done.stdout)


def test_planted_faults_are_found(runs: Runs) -> None:
    done = runs[PLANTED].result()
    assert done.returncode == 1, done.stdout
    for finding in ("lost", "committed twice", "out of order", "no packet was dropped by: leak"):
        assert f"FAILED: channels: {finding}" in done.stdout


@pytest.mark.parametrize(
    ("lines", "finding"),
    [
        ("0 1", "lost: 2"),
        ("0 1 2 2", "committed twice: 2"),
        ("0 2 1", "out of order: 1"),
        ("0 1 2 3", "never put: 3"),
        ("0 1 2 x", "changed: x"),
    ],
)
def test_one_wrong_message_is_found(lines: str, finding: str) -> None:
    assert list(each_once_and_in_order(3, lines.split())) == [f"{finding} (1 in all)"]
