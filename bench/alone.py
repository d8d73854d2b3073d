"""Times the engine alone on one core, with no sockets or disk, and prints Markdown."""

import argparse
import json
import math
import sys
from pathlib import Path
from statistics import median

import install
import machine
from launch import are_positive, launch
from processes import output_of
from tables import spread, table

MIXES = {"B": "B: put, deliver, acknowledge", "E": "E8: get, put, commit"}


def row(mix: str, options: argparse.Namespace) -> list[str]:
    numbers = (options.rounds + 1, math.ceil(options.duration * 1000), options.size)
    lines = output_of([options.binary, mix, *map(str, numbers)]).splitlines()
    _warmup, *windows = map(json.loads, lines)
    commands, messages = (
        [window[name] / window["seconds"] for window in windows]
        for name in ("commands", "messages")
    )
    return [MIXES[mix], spread(commands), spread(messages), f"{1e9 / median(messages):,.0f}"]


def run(options: argparse.Namespace, directory: Path) -> int:
    header = ["Mix", "Commands a second", "Messages a second", "Nanoseconds a message"]
    method = f"Medians of {options.rounds} windows of {options.duration:g} s, on one thread"
    print(
        "## The engine alone",
        table(header, [row(mix, options) for mix in MIXES]),
        machine.setting("alone", method, directory, f"Messages of {options.size:,} bytes"),
        sep="\n\n",
    )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/alone", description=__doc__)
    option = parser.add_argument
    option("--rounds", type=int, default=5, help="timed windows of each mix (5)")
    option("--duration", type=float, default=1, help="seconds in a window (1)")
    option("--binary", type=Path, help="an engine-load binary to use instead of building one")
    parser.set_defaults(data=install.WORK, size=1024)
    options = parser.parse_args()
    if not are_positive(options.rounds, options.duration):
        parser.error("rounds and times must be above zero")
    return launch("bench/alone", options, lambda it: run(options, it), package="engine-load")


if __name__ == "__main__":
    sys.exit(main())
