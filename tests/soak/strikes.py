"""The faults. They come one at a time, and each has healed before the next."""

import logging
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from soak.programs import Program
from soak.sites import Instance, Site
from soak.stage import Stage

MEAN_CALM_SECONDS = 5.0
MOST_DOWN_SECONDS = 2.0
HURRY_SECONDS = (0.2, 0.6)
# About what a strike takes, when the time is too short for more.
BRIEFEST_SECONDS = 2.5


class Strikes:
    def __init__(self, stage: Stage, seconds: float) -> None:
        self.stage, self.seconds = stage, seconds
        self.chance = random.Random(stage.seed)
        self.counts: Counter[str] = Counter()
        _, solo, group, pair = stage.estate.sites
        self.kinds: dict[str, Callable[[], None]] = {
            "Kill SOLO": partial(self.kill_active, solo),
            "Kill SOLO, and check its stores": partial(self.kill_and_check, solo),
            "Stop SOLO in good order": partial(self.stop_active, solo),
            "Kill GROUP's active node": partial(self.kill_active, group),
            "Kill a standby or the recovery replica of GROUP": partial(self.kill_standby, group),
            "Kill all of GROUP": partial(self.kill_all, group),
            "Kill a standby of GROUP, and empty its disk": partial(self.wipe_standby, group),
            "Stop GROUP's active node in good order": partial(self.stop_active, group),
            "Kill PAIR's active instance": partial(self.kill_active, pair),
            "Kill PAIR's standby": partial(self.kill_standby, pair),
            "Kill PostgreSQL": self.kill_database,
            "Kill each worker, bridge and daemon, and cut off Rendezvous": self.kill_clients,
        }
        spare_seconds = seconds / len(self.kinds) - BRIEFEST_SECONDS
        self.scale = min(1, max(0.1, spare_seconds / (MEAN_CALM_SECONDS + MOST_DOWN_SECONDS)))

    def inflict(self) -> None:
        """Deals the kinds like cards until the time is up, but at least one whole deck."""
        clock = self.stage.clock
        deck: list[str] = []
        end = clock.now() + self.seconds
        while clock.now() < end or len(self.counts) < len(self.kinds):
            deck = deck or self.chance.sample(list(self.kinds), len(self.kinds))
            self.stage.idle(self.chance.uniform(0, 2 * MEAN_CALM_SECONDS) * self.scale)
            logging.info("%d: %s", self.counts.total() + 1, kind := deck.pop())
            self.kinds[kind]()
            self.counts[kind] += 1
            logging.debug("healed")

    @contextmanager
    def striking(self, target: str) -> Iterator[None]:
        """Its clients first work flat out, so that the blow meets work in progress."""
        flows = [it for it in self.stage.flows if target in it.exposed_to]
        for flow in flows:
            flow.hurry.set()
        time.sleep(self.chance.uniform(*HURRY_SECONDS))
        for flow in flows:
            flow.hurry.clear()
            flow.disturb()
        yield
        for flow in flows:
            flow.disturb()

    def stay_down(self) -> None:
        self.stage.idle(self.chance.uniform(0, MOST_DOWN_SECONDS) * self.scale)

    def revive(self, site: Site, *instances: Program) -> None:
        self.stay_down()
        for instance in instances:
            instance.start()
        self.stage.wait(f"{site.name} to be whole", site.is_whole)

    def kill(self, site: Site, *instances: Instance) -> None:
        with self.striking(site.name):
            for instance in instances:
                instance.kill()
            self.revive(site, *instances)

    def active(self, site: Site) -> Instance:
        return self.stage.wait(f"an active instance of {site.name}", site.active)

    def standby(self, site: Site, among: Sequence[Instance]) -> Instance:
        active = self.active(site)
        return self.chance.choice([it for it in among if it is not active])

    def kill_active(self, site: Site) -> None:
        self.kill(site, self.active(site))

    def kill_standby(self, site: Site) -> None:
        self.kill(site, self.standby(site, site.members))

    def kill_all(self, site: Site) -> None:
        self.kill(site, *site.members)

    def kill_and_check(self, site: Site) -> None:
        instance = self.active(site)
        with self.striking(site.name):
            instance.kill()
            site.check(instance.data)
            self.revive(site, instance)

    def wipe_standby(self, site: Site) -> None:
        instance = self.standby(site, site.instances)
        with self.striking(site.name):
            instance.kill()
            shutil.rmtree(instance.data)
            self.revive(site, instance)

    def stop_active(self, site: Site) -> None:
        instance = self.active(site)
        with self.striking(site.name):
            instance.stop(self.stage.clock)
            self.revive(site, instance)

    def kill_database(self) -> None:
        database = self.stage.estate.database
        with self.striking(database.name):
            database.kill()
            self.stay_down()
            database.start()
            self.stage.wait(f"{database.name} to recover", database.is_ready)

    def kill_clients(self) -> None:
        for worker in self.stage.workers:
            with self.striking(worker.name):
                worker.kill()
                worker.start()
        for name, mishap in self.stage.mishaps.items():
            with self.striking(name):
                mishap()
