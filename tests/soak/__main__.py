"""Runs every feature at once while processes are killed, and prints a report in Markdown."""

import argparse
import os
import sys
from pathlib import Path

LEAST_MINUTES = 1
# At a slower pace, a resting client would be silent for longer than a broker allows.
LEAST_PACE = 0.25


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    option = parser.add_argument
    option("--minutes", type=float, default=60, help="how long processes are killed for (60)")
    option("--seed", type=int, default=1, help="chooses the faults' order and times (1)")
    option("--binary", type=Path, help="the baton to test ($BATON, or else the debug build)")
    option("--pace", type=float, default=1, help="multiplies every workload's rate (1)")
    options = parser.parse_args()
    if not LEAST_MINUTES <= options.minutes < float("inf"):
        parser.error(f"--minutes must be at least {LEAST_MINUTES}")
    if not LEAST_PACE <= options.pace < float("inf"):
        parser.error(f"--pace must be at least {LEAST_PACE}")
    return options


def main() -> int:
    options = parse_arguments()
    if options.binary:
        os.environ["BATON"] = str(options.binary)
    # The harnesses read that variable as they are imported.
    from soak.course import soak

    return soak(options.minutes, options.seed, options.pace)


if __name__ == "__main__":
    sys.exit(main())
