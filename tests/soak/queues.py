"""Workloads on one queue manager's queues, topics and stores."""

import time
from functools import partial

from proton import Message, int32, symbol

from harness.broker import BINARY
from harness.sources import select, subscribe
from history import RunError
from soak import database
from soak.accounts import (
    Fences,
    Ledger,
    Rounds,
    Tally,
    any_order,
    by_priority,
    in_steps,
    priority_of,
)
from soak.actors import Chore, Helper, expect
from soak.consumers import Mover, Reader, Refuser, XaMover, is_refused, was_dead_lettered
from soak.estate import TRIGGERED_MOVE
from soak.levels import disk
from soak.producers import RepeatingProducer, RewindingProducer, UnitProducer, properties_of
from soak.programs import Program
from soak.sites import Site, answer
from soak.stage import Stage

DEFAULT_STORE = "$sys.failsafe"
JMS_WORKERS = "JMS workers"
GROUPS = 7
FOR_EVER = 1 << 60
DELAY_MS = 1500
# The flags that ask for a report with the whole message, and its feedback.
REPORTS = (("JMS_IBM_Report_COA", 0x700, 259), ("JMS_IBM_Report_COD", 0x3800, 260))


def has_stores(stage: Stage, site: Site) -> bool:
    return site in (stage.estate.hub, stage.estate.solo)


def store(stage: Stage, site: Site, name: str) -> str:
    return name if has_stores(stage, site) else DEFAULT_STORE


def hire_consumer(stage: Stage, site: Site, name: str, *words: str) -> None:
    variables = site.variables | {"BATON_URL": site.url()}
    stage.hire(Program(name, [BINARY, "consume", *words], stage.estate.logs, variables))


def shares(stage: Stage, name: str, *workers: str) -> list[Rounds]:
    """Without these, one kind of worker could stall while the others did its work."""
    return [stage.account(Rounds(f"{name}, moved by {it}")) for it in workers]


def strict_order(stage: Stage, site: Site) -> None:
    worker = f"{site.name} strict worker"
    flow = stage.flow("strict order", site, worker)
    queue = site.queue("STRICT", deduplicates=True, order="strict", turn=4)
    out, fences = site.queue("STRICT.OUT"), Fences(flow.name)
    by_proton, by_command = shares(stage, flow.name, "Proton", "consume")

    def inspect(message: Message, number: int) -> None:
        if fence := properties_of(message).get("fence"):
            fences.observe(number, fence)
        (by_proton if fence else by_command).done += 1

    RepeatingProducer(stage, site, flow, queue)
    for _ in range(2):
        Mover(stage, site, flow, queue, out)
    hire_consumer(stage, site, worker, queue, "--to", out, "--exec", "cat")
    Reader(stage, site, Ledger(flow.name, flow), out, inspect)


def group_order(stage: Stage, site: Site) -> None:
    flow = stage.flow("group order", site)
    queue = site.queue("GROUPED", order="group", turn=2, store=store(stage, site, "files"))
    out = site.queue("GROUPED.OUT")

    def dress(message: Message, number: int) -> None:
        # Each group lives for a while, and is never seen again.
        message.group_id = f"{number // 100} {number % GROUPS}"

    def order(number: int) -> list[int]:
        return [number - GROUPS] if number % 100 >= GROUPS else []

    UnitProducer(stage, site, flow, queue, dress=dress)
    for _ in range(2):
        Mover(stage, site, flow, queue, out)
    Reader(stage, site, Ledger(flow.name, flow, order), out)


def token_pattern(stage: Stage, site: Site) -> None:
    """The JMS client takes turns too."""
    worker = f"{site.name} token worker"
    flow = stage.flow("token pattern", site, worker, JMS_WORKERS, batch=5)
    queue, out = site.queue("TURNS"), site.queue("TURNS.OUT")
    site.baton("token init TOKEN")
    stage.residues[site.name, "TOKEN"] = 1
    by_jms, by_command = shares(stage, flow.name, "JMS", "consume")

    def inspect(message: Message, _: int) -> None:
        (by_jms if "jms" in properties_of(message) else by_command).done += 1

    UnitProducer(stage, site, flow, queue)
    hire_consumer(stage, site, worker, queue, "--token", "TOKEN", "--to", out)
    Reader(stage, site, Ledger(flow.name, flow), out, inspect)


def priorities(stage: Stage, site: Site) -> None:
    flow = stage.flow("priorities, by an alias", site)
    queue = site.queue("RANKED", exclusive="true")
    site.baton(f"queue create RANKED.IN type=alias target={queue}")

    def dress(message: Message, number: int) -> None:
        message.priority = priority_of(number)

    UnitProducer(stage, site, flow, "RANKED.IN", dress=dress)
    Reader(stage, site, Ledger(flow.name, flow, by_priority, backlog=30), queue)


def selectors_and_expiry(stage: Stage, site: Site) -> None:
    """Nobody selects the odd ones, so they expire."""
    flow, expired = stage.flow("selector", site), site.queue("EXPIRED")
    queue = site.queue("CHOSEN", expiry_queue=expired)

    def dress(message: Message, number: int) -> None:
        properties_of(message)["parity"] = number % 2
        message.ttl = 0.5 * (number % 2)

    UnitProducer(stage, site, flow, queue, dress=dress)
    even = Ledger(flow.name, flow, in_steps(2), lambda number: number % 2 == 0)
    Reader(stage, site, even, partial(select, queue=queue, selector="parity = 0"))
    odd = Ledger(f"{site.name} expiry queue", flow, any_order, lambda number: number % 2 == 1)
    Reader(stage, site, odd, expired)


def delays(stage: Stage, site: Site) -> None:
    flow, queue = stage.flow("delivery delay", site, batch=5), site.queue("DELAYED")

    def dress(message: Message, number: int) -> None:
        due = int(time.time() * 1000) + DELAY_MS * (1 + number % 3)
        message.annotations = {symbol("x-opt-delivery-time"): due}
        properties_of(message)["due"] = due

    def inspect(message: Message, number: int) -> None:
        if (early := properties_of(message)["due"] - time.time() * 1000) > 0:
            raise RunError(f"{flow.name}: {number} came {early:.0f} ms early")

    UnitProducer(stage, site, flow, queue, dress=dress)
    Reader(stage, site, Ledger(flow.name, flow, any_order), queue, inspect)


def removals(stage: Stage, site: Site) -> None:
    """What a rule removes must be counted, and the counts must survive."""
    flow, room = stage.flow("removals", site, batch=5), 5
    queues = {
        "expired": site.queue("LAPSING", expiration="300ms"),
        "purged": site.queue("PURGED"),
        "discarded": site.queue("SPILT", max_depth=room, overflow_policy="discard_old"),
    }
    stage.residues[site.name, "SPILT"] = room
    tallies = {it: stage.account(Tally(f"{site.name} counted as {it}", flow)) for it in queues}

    def count() -> None:
        with site.connect("admin") as client:
            answer(client, "queue_purge", name=queues["purged"])
            for fate, queue in queues.items():
                status = answer(client, "queue_show", name=queue)
                tallies[fate].observe(status[fate] + status["depth"] * (fate == "discarded"))

    UnitProducer(stage, site, flow, *queues.values())
    Helper(stage, f"{flow.name} counter", site, count)


def topics(stage: Stage, site: Site) -> None:
    flow = stage.flow("topic", site, batch=6)
    site.baton("topic create 'prices.>' dedup_window=0")
    site.baton("subscription create all 'prices.*' --client-id books")
    site.baton("subscription create pool prices.gold --shared")
    site.baton("subscription create thirds 'prices/#' --client-id audit --selector 'third = 0'")
    bridged = site.queue("BRIDGED", store=store(stage, site, "files"))
    site.baton(f"bridge create 'topic:prices.>' queue:{bridged} --selector 'third = 1'")

    def dress(message: Message, number: int) -> None:
        properties_of(message)["third"] = number % 3

    def third(name: str, which: int) -> Ledger:
        return Ledger(f"{flow.name}, {name}", flow, in_steps(3), lambda it: it % 3 == which)

    UnitProducer(stage, site, flow, "topic://prices.gold", dress=dress)
    durable = partial(subscribe, durable=True)
    everything = partial(durable, topic="prices.*", name="all")
    Reader(stage, site, Ledger(f"{flow.name}, durable", flow), everything).client_id = "books"
    thirds = partial(durable, topic="prices/#", name="thirds", selector="third = 0")
    Reader(stage, site, third("durable with a selector", 0), thirds).client_id = "audit"
    Reader(stage, site, third("bridge to a queue", 1), bridged)
    shared = Ledger(f"{flow.name}, shared", flow, any_order)
    pool = partial(durable, topic="prices.gold", name="pool", capabilities=("shared", "global"))
    for _ in range(2):
        Reader(stage, site, shared, pool)


def reports(stage: Stage, site: Site) -> None:
    flow = stage.flow("asking for reports", site, batch=4)
    queue, replies = site.queue("REPORTED"), site.queue("REPORTS")

    def dress(message: Message, number: int) -> None:
        option, flags, _ = REPORTS[number % 2]
        properties_of(message)[option] = int32(flags)
        message.reply_to = replies

    def inspect(message: Message, number: int) -> None:
        feedback = properties_of(message)["JMS_IBM_Feedback"]
        expect(f"{flow.name}: the feedback of {number}", feedback, REPORTS[number % 2][2])

    UnitProducer(stage, site, flow, queue, dress=dress)
    Reader(stage, site, Ledger(flow.name, flow), queue)
    Reader(stage, site, Ledger(f"{site.name} reports", flow, in_steps(2)), replies, inspect)


def dead_letters(stage: Stage, site: Site) -> None:
    flow, out = stage.flow("dead letters, retried", site), site.queue("FUSSY.OUT")
    queue = site.queue("FUSSY", deduplicates=True, backout_threshold=2, redelivery_delay="100ms")

    def inspect(message: Message, number: int) -> None:
        if is_refused(number) and not was_dead_lettered(message):
            raise RunError(f"{flow.name}: {number} was never a dead letter")

    RepeatingProducer(stage, site, flow, queue)
    Refuser(stage, site, flow, queue, out)
    Helper(stage, f"{flow.name} retrier", site, lambda: site.baton(f"dlq retry --source {queue}"))
    Reader(stage, site, Ledger(flow.name, flow, any_order), out, inspect)


def xa(stage: Stage, site: Site) -> None:
    flow = stage.flow("XA", site, database.NAME, batch=5)
    queue = site.queue("XA", store=store(stage, site, "files"))
    out = site.queue("XA.OUT", store=store(stage, site, "pg"))
    UnitProducer(stage, site, flow, queue)
    XaMover(stage, site, flow, queue, out)
    Reader(stage, site, Ledger(flow.name, flow), out)


def large_messages(stage: Stage, site: Site) -> None:
    """They also keep the journals rolling."""
    flow = stage.flow("large messages", site, batch=1, size=1_200_000, lead=4)
    queue = site.queue("LARGE", store=store(stage, site, "files"))
    UnitProducer(stage, site, flow, queue).seconds = 4
    Reader(stage, site, Ledger(flow.name, flow), queue)


def left_queued(stage: Stage, site: Site) -> None:
    """Read only at the end. Meanwhile they are in the way of every file's reuse."""
    flow = stage.flow("left queued", site, batch=1)
    stores = [DEFAULT_STORE, *(["files", "pg"] if has_stores(stage, site) else [])]
    queues = [site.queue(f"KEPT.{index}", store=it) for index, it in enumerate(stores)]
    UnitProducer(stage, site, flow, *queues)
    for queue, name in zip(queues, stores, strict=True):
        Reader(stage, site, Ledger(f"{flow.name} in {name}", flow, backlog=FOR_EVER), queue)


def across_stores(stage: Stage, site: Site) -> None:
    flow = stage.flow("units across stores", site, database.NAME, batch=4)
    stores = [DEFAULT_STORE, "files", "pg", "quick"]
    queues = [site.queue(f"SPAN.{index}", store=it) for index, it in enumerate(stores)]
    UnitProducer(stage, site, flow, *queues)
    for queue, name in zip(queues, stores, strict=True):
        # Such a put is synced even there, but a get from that store alone is not.
        Reader(stage, site, Ledger(f"{flow.name}, {name}", flow, may_repeat=name == "quick"), queue)


def asynchronous_store(stage: Stage, site: Site) -> None:
    flow = stage.flow("asynchronous store", site, size=8000)
    queue = site.queue("QUICK", deduplicates=True, store="quick", flow_control="400KB")
    RewindingProducer(stage, site, flow, queue)
    Reader(stage, site, Ledger(flow.name, flow, may_repeat=True), queue)


def changing_stores(stage: Stage, site: Site) -> None:
    flow = stage.flow("backlog that changes stores", site, database.NAME, batch=20, size=1000)
    queue, stores = site.queue("MOVING", store="pg"), ["files", "pg", DEFAULT_STORE, "pg"]
    UnitProducer(stage, site, flow, queue)
    Reader(stage, site, Ledger(flow.name, flow, backlog=600), queue)

    def move(turn: int) -> None:
        site.ask("queue_alter", name=queue, attributes={"store": stores[turn % len(stores)]})

    Chore(stage, "change of store", site, 10, move)


def triggers(stage: Stage, site: Site) -> None:
    """A service runs the trigger monitor, which runs `baton move`."""
    flow, (_, queue, out) = stage.flow("triggered program", site), TRIGGERED_MOVE.split()
    initiation = site.queue("SYSTEM.DEFAULT.INITIATION.QUEUE")
    site.baton(f"process create MOVER 'applicid={BINARY} {TRIGGERED_MOVE}'")
    site.queue(queue, trigger="true", process="MOVER", initiation_queue=initiation)
    monitor = f"startcmd={BINARY} startarg=trigger-monitor"
    site.baton(f"service create MONITOR control=qmgr servtype=server {monitor}")
    site.baton("service start MONITOR")
    UnitProducer(stage, site, flow, queue).seconds = 4
    Reader(stage, site, Ledger(flow.name, flow), site.queue(out))


def spill(stage: Stage, site: Site) -> None:
    """More non-persistent messages than the memory limit holds. Without a kill, none is lost."""
    flow, queue = stage.flow("non-persistent spill", site, size=100_000), site.queue("FLEETING")
    scratch = site.instances[0].data / "scratch"

    def dress(message: Message, _: int) -> None:
        message.durable = False

    def look(_: int) -> None:
        stage.clock.wait("a spill", lambda: disk(scratch), 60 / min(1, stage.pace))

    UnitProducer(stage, site, flow, queue, dress=dress)
    Reader(stage, site, Ledger(flow.name, flow, backlog=120), queue)
    Chore(stage, "scratch files in use", site, 30, look)
