"""The hardware, and its disk's count of flushes."""

import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path

from processes import output_of

FLUSHES_FIELD = 15
STEAL_FIELD = 8


def disks_under(device: Path) -> list[Path]:
    """Only a whole disk counts flushes: not a partition, nor a volume stacked on others."""
    device = device.resolve()
    if (device / "partition").exists():
        return [device.parent]
    return [disk for part in device.glob("slaves/*") for disk in disks_under(part)] or [device]


def flushed_disk(directory: Path) -> Path | None:
    """The disk that holds the directory, if it has a write cache and so is sent flushes."""
    number = directory.stat().st_dev
    disk = disks_under(Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}"))[0]
    cache = disk / "queue" / "write_cache"
    if not cache.exists() or cache.read_text().strip() != "write back":
        return None
    return disk if len((disk / "stat").read_text().split()) > FLUSHES_FIELD else None


def flushes(disk: Path) -> int:
    return int((disk / "stat").read_text().split()[FLUSHES_FIELD])


def disk_bytes(directory: Path) -> int:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(folder, name).stat().st_blocks * 512
    return total


def stolen_seconds_a_core() -> float:
    """The time for which a virtual machine's host has kept a core that had work from running."""
    ticks = int(Path("/proc/stat").read_text().split(maxsplit=STEAL_FIELD + 1)[STEAL_FIELD])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def describe(directory: Path) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = output_of(["df", "--output=fstype", directory]).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else platform.machine()}, "
        f"{memory:.0f} GiB of memory, {file_system}, Linux {platform.release()}"
    )


def setting(command: str, method: str, directory: Path, *versions: str) -> str:
    """The section that ends a report."""
    typed = " ".join([f"bench/{command}", *sys.argv[1:]])
    lines = (f"Command: `{typed}`", method, describe(directory), *versions)
    return "## Setting\n\n" + "\n".join(f"- {line}" for line in lines)
