"""The end of a run: every account must add up, nothing may be left over, and no store damaged."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from checks import some
from soak.actors import SETBACKS
from soak.chores import SCRATCH
from soak.neighbours import ALARM_QUEUE
from soak.producers import Producer
from soak.stage import Phase, Stage

# Events, and what the chores use.
UNACCOUNTED = ("SYSTEM.ADMIN.", SCRATCH, ALARM_QUEUE)
TROUBLE = re.compile(r"panicked| ERROR BTN")


def leftovers(
    site: str, queues: Iterable[Mapping[str, Any]], residues: Mapping[tuple[str, str], int]
) -> Iterator[str]:
    for queue in queues:
        name, depth = queue["name"], queue["depth"]
        expected = residues.get((site, name), 0)
        if depth != expected and not name.startswith(UNACCOUNTED):
            yield f"{site}: {name} should be left with {expected} messages, and has {depth}"


def unfinished(stage: Stage) -> Iterator[str]:
    producers = [it.name for it in stage.actors if isinstance(it, Producer) and it.is_alive()]
    yield from some("still putting", producers)
    for account in stage.accounts:
        yield from account.shortfall()
    for site in stage.estate.sites:
        queues = site.ask("queue_list") + site.ask("queue_list", pattern="$*")
        queues += [{**it, "name": it["queue"]} for it in site.ask("subscription_list")]
        lasting = [it for it in queues if not it.get("temporary")]
        yield from leftovers(site.name, lasting, stage.residues)
        branches = [it["xid"] for it in site.ask("transaction_list")]
        yield from some(f"{site.name}: XA branches are left", branches)


def drain(stage: Stage, seconds: float) -> list[str]:
    """First everything must move again, so that the last fault cannot have stalled it unseen."""
    before = {it: it.progress() for it in stage.accounts if it.patience < seconds / 4}
    faults: list[str] = []

    def has_moved() -> bool:
        still = [it.name for it, progress in before.items() if it.progress() == progress]
        faults[:] = some("no progress after the last fault", still)
        return not faults

    def is_finished() -> bool:
        try:
            faults[:] = unfinished(stage)
        except SETBACKS as error:
            faults[:] = [str(error)]
        return not faults

    with suppress(TimeoutError):
        stage.wait("progress", has_moved, seconds)
        stage.phase = Phase.DRAINING
        stage.wait("the queues to drain", is_finished, 2 * seconds)
    return faults


def shut_down(stage: Stage) -> None:
    estate = stage.estate
    stage.phase = Phase.OVER
    for worker in stage.workers:
        worker.kill()
    for site in estate.sites:
        active = stage.wait(f"an active instance of {site.name}", site.active)
        for instance in sorted(site.members, key=lambda it: it is active):
            instance.stop(stage.clock)
        for data in sorted({it.data for it in site.members}):
            site.check(data)


def logged_trouble(stage: Stage) -> Iterator[str]:
    for program in stage.estate.programs:
        with suppress(FileNotFoundError), program.log.open(errors="replace") as log:
            if line := next(filter(TROUBLE.search, log), None):
                yield f"{program.name} logged: {line.strip()}"


def keep_state(stage: Stage) -> None:
    """What each queue manager says of itself, for whoever looks into a failure."""
    for site in stage.estate.sites:
        with suppress(*SETBACKS):
            state = {it: site.ask(it) for it in ("figures", "connection_list", "transaction_list")}
            (stage.estate.logs / f"{site.name}.json").write_text(json.dumps(state, indent=1))
