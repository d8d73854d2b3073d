"""What surrounds a benchmark: its options, the binary, a scratch directory and the exit status."""

import argparse
import math
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

import install
from processes import BenchError, progress


def are_positive(*numbers: float | None) -> bool:
    """Whether each option that was given is above zero, and finite."""
    return all(number is None or 0 < number < math.inf for number in numbers)


def launch(
    name: str, options: argparse.Namespace, run: Callable[[Path], int], package: str = "baton"
) -> int:
    """Gives the status of `run`, which finds the binary's full path in `options`."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        options.binary = (options.binary or install.workspace_binary(package)).resolve()
        options.data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=options.data.resolve()) as directory:
            return run(Path(directory))
    except (BenchError, OSError) as error:
        progress(f"{name}: {error}")
        return 1
    except KeyboardInterrupt:
        progress(f"{name}: interrupted")
        return 130
