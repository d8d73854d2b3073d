"""Looks for stalls and unasked exits, and samples the levels."""

import csv
import ctypes
import gc
import os
import threading
import time
import traceback
from collections.abc import Iterator

from soak import levels
from soak.estate import Estate
from soak.levels import Level
from soak.sites import Site
from soak.stage import Phase, Stage

LOOK_SECONDS = 0.5
STALL_SECONDS = 60
MOST_SAMPLES = 720
LEAST_SAMPLE_SECONDS = 3
# Proton keeps about 1.5 KiB of each connection that this test has made.
OWN_MEMORY_SHARES = 8


def levels_of(estate: Estate) -> Iterator[Level]:
    def of_site(site: Site, stores: int) -> Iterator[Level]:
        yield from levels.of_processes(site.name, lambda: [it.pid for it in site.members])
        directories = {it.data for it in site.members}
        yield Level(site.name, "disk", lambda: levels.disk(*directories), stores)

    for site, file_stores in zip(estate.sites, (4, 3, 4, 1), strict=True):
        yield from of_site(site, file_stores)
    # Its tables. Its own log has a limit of its own.
    yield Level("PostgreSQL", "disk", lambda: levels.disk(estate.database.data / "base"))
    memory, *others = levels.of_processes("This test", lambda: [os.getpid()])
    memory.shares = OWN_MEMORY_SHARES
    yield from (memory, *others)


def free_own_garbage() -> None:
    """A closed client's buffers are in a cycle, and Python does not know how large they are."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Watch(threading.Thread):
    def __init__(self, stage: Stage, seconds: float) -> None:
        super().__init__(daemon=True)
        self.stage, self.seconds = stage, seconds
        self.levels = list(levels_of(stage.estate))
        self.stall_seconds = STALL_SECONDS / min(1, stage.pace)

    def run(self) -> None:
        try:
            self.keep()
        except Exception:
            self.stage.find(f"the watch failed:\n{traceback.format_exc()}")

    def keep(self) -> None:
        stage = self.stage
        # What exists by now stays, and need not be searched again and again.
        gc.freeze()
        began = due = stage.clock.now()
        with (stage.estate.directory / "levels.csv").open("w", buffering=1) as file:
            table = csv.writer(file)
            table.writerow(["seconds", *(it.name for it in self.levels)])
            while stage.phase is not Phase.OVER and not stage.findings:
                now = stage.clock.now()
                for finding in self.look(now):
                    stage.find(finding)
                if now >= due and stage.phase is Phase.SOAKING:
                    due += max(LEAST_SAMPLE_SECONDS, self.seconds / MOST_SAMPLES)
                    free_own_garbage()
                    values = [it.sample((now - began) / self.seconds) for it in self.levels]
                    table.writerow([it and round(it, 1) for it in (now - began, *values)])
                time.sleep(LOOK_SECONDS)

    def look(self, now: float) -> Iterator[str]:
        for program in self.stage.estate.programs:
            if (status := program.unasked_exit()) is not None:
                yield f"{program.name} ended by itself, with status {status}"
        if self.stage.phase is Phase.SOAKING:
            for account in self.stage.accounts:
                yield from account.stalls(now, self.stall_seconds)
