"""Times a group's takeover, or holds it at full load, and prints the figures as Markdown."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import hold
import install
import machine
import takeover
from groups import BatonGroup
from launch import are_positive, launch
from processes import progress


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/failover", description=__doc__)
    option = parser.add_argument
    option("--depth", type=int, default=10**6, help="messages queued at each kill (1M)")
    option("--rounds", type=int, default=9, help="kills of the active node (9)")
    option(
        "--hold",
        type=float,
        nargs="?",
        const=20,
        metavar="MINUTES",
        help="instead, run scenario B for this long (20) and count elections",
    )
    option("--disk-limit", type=int, default=4096, help="the most MiB for a node in a hold (4096)")
    option("--size", type=int, default=1024, help="bytes in a message's body (1024)")
    option("--data", type=Path, default=install.WORK, help="where the nodes keep their data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    parser.set_defaults(scenarios=["B"], warmup=1)
    options = parser.parse_args()
    numbers = (options.depth, options.rounds, options.hold, options.disk_limit, options.size)
    if not are_positive(*numbers):
        parser.error("rounds, times, depths and sizes must be above zero")
    return options


def keep_logs(group: BatonGroup) -> None:
    kept = Path(tempfile.mkdtemp(prefix="logs-", dir=group.options.data))
    for log in group.directory.glob("*.log"):
        shutil.copy(log, kept)
    progress(f"The nodes' logs are in {kept}")


def run(options: argparse.Namespace, directory: Path) -> bool:
    """Says whether the goals hold."""
    group, holds = BatonGroup(directory / "group", options), False
    try:
        group.found()
        markdown, holds = hold.measure(group) if options.hold else takeover.measure(group)
    finally:
        group.stop()
        if not holds:
            keep_logs(group)
    method = f"Three nodes with default settings, on loopback; messages of {options.size:,} bytes"
    print(
        markdown,
        machine.setting("failover", method, directory, f"{group.name} {group.version}"),
        sep="\n\n",
    )
    return holds


def main() -> int:
    options = parse_arguments()
    return launch("bench/failover", options, lambda directory: 0 if run(options, directory) else 1)


if __name__ == "__main__":
    sys.exit(main())
