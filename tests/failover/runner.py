"""What a run in namespaces does before and after its faults."""

import logging
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import checks
from harness.broker import BINARY


def keep_a_log(path: Path) -> None:
    console, file = logging.StreamHandler(sys.stdout), logging.FileHandler(path)
    console.setLevel(logging.INFO)
    # In UTC, as the nodes' logs are.
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        level=logging.DEBUG,
        format="%(asctime)s.%(msecs)03d %(message)s",
        datefmt="%H:%M:%S",
        handlers=[console, file],
    )


def judge(name: str, seed: int, findings_in: Callable[[Path], list[str]]) -> int:
    """Gives the run a directory, which is kept if anything is found. Returns the exit status."""
    if not BINARY.exists():
        sys.exit(f"{BINARY} is missing: run `cargo build -p baton`, or set BATON")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix=f"baton-{name}-"))
    keep_a_log(directory / "test.log")
    findings = findings_in(directory)
    logs = [*directory.glob("node*.log"), *directory.glob("*/node*.log")]
    findings += checks.some("a panic in", [log for log in logs if "panicked" in log.read_text()])
    for finding in findings:
        logging.error("FAILED: %s", finding)
    if findings:
        logging.error("The logs and data of seed %d are in %s", seed, directory)
        return 1
    logging.info("Passed with seed %d", seed)
    shutil.rmtree(directory)
    return 0
