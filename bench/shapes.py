"""The loads of `bench/scaling`. Each would show a search through all N of something."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, cycle, islice

from crowd import Link
from tally import Tally

# Messages a round. No N is smaller, so that none has several for one object and looks cheap.
ROUND = 100
FAN_OUT_ROUND = 10
PLENTY = 2000
FILL_BATCH = 1000
DEPTH_OF_A_GROUP = 100
# The benchmark makes it, with order=group.
BY_GROUP = "BY.GROUP"

# A load sets up N objects and yields 0. After that it yields the jobs that each round has done.
Rounds = Iterator[int]
Route = tuple[Link, bytes, Link | None]


@dataclass(frozen=True)
class Shape:
    description: str
    n: int
    load: Callable[[Tally, int], Rounds]
    # What the time is divided by.
    job: str = "message"
    # Its objects are links or connections, which can be closed.
    closes: bool = True


def in_turn(tally: Tally, routes: list[Route], *, primes: bool = True) -> Rounds:
    """If it `primes`, it takes every route once in the set-up, since a first use costs more."""
    turns = cycle(routes)

    def one_round() -> int:
        for producer, start, consumer in islice(turns, ROUND):
            tally.put(producer, start, to=consumer)
        return tally.take(ROUND)

    tally.crowd.settle()
    for _ in range(len(routes) // ROUND if primes else 0):
        one_round()
    yield 0
    while True:
        yield one_round()


def fill(tally: Tally, producer: Link, starts: Iterator[bytes], depth: int) -> None:
    for number, start in enumerate(islice(starts, depth), start=1):
        tally.put(producer, start)
        if number % FILL_BATCH == 0:
            tally.crowd.settle()
    tally.crowd.settle()


def queues(tally: Tally, n: int) -> Rounds:
    sending, receiving = tally.crowd.connect(), tally.crowd.connect()
    names = (f"Q.{i}" for i in range(n))
    return in_turn(
        tally, [(sending.producer(q), tally.plain, receiving.consumer(q, PLENTY)) for q in names]
    )


def connections(tally: Tally, n: int) -> Rounds:
    clients = ((tally.crowd.connect(), f"Q.{i}") for i in range(n))
    return in_turn(
        tally, [(it.producer(q), tally.plain, it.consumer(q, PLENTY)) for it, q in clients]
    )


def consumers(tally: Tally, n: int) -> Rounds:
    routes: list[Route] = []
    for _ in range(n):
        client = tally.crowd.connect()
        client.consumer("Q", prefetch=1)
        routes.append((client.producer("Q"), tally.plain, None))
    return in_turn(tally, routes)


def topics(tally: Tally, n: int) -> Rounds:
    sending, receiving = tally.crowd.connect(), tally.crowd.connect()
    routes: list[Route] = []
    for i in range(n):
        subscriber = receiving.consumer(f"topic://t.{i}.{'*' if i % 2 else 'news'}", PLENTY)
        routes.append((sending.producer(f"topic://t.{i}.news"), tally.plain, subscriber))
    return in_turn(tally, routes)


def fan_out(tally: Tally, n: int) -> Rounds:
    publisher, receiving = tally.crowd.connect().producer("topic://t"), tally.crowd.connect()
    for _ in range(n):
        receiving.consumer("topic://t", PLENTY)
    tally.crowd.settle()
    yield 0
    while True:
        for _ in range(FAN_OUT_ROUND):
            tally.put(publisher, tally.plain, copies=n)
        yield tally.take(FAN_OUT_ROUND * n)


def selectors(
    address: str, condition: str, *, primes: bool = True
) -> Callable[[Tally, int], Rounds]:
    def load(tally: Tally, n: int) -> Rounds:
        producer, receiving = tally.crowd.connect().producer(address), tally.crowd.connect()
        routes: list[Route] = []
        for key in (f"k{i}." for i in range(n)):
            consumer = receiving.consumer(address, PLENTY, condition.format(key))
            routes.append((producer, tally.start(key=key), consumer))
        return in_turn(tally, routes, primes=primes)

    return load


def patterns(tally: Tally, n: int) -> Rounds:
    """No index helps, so the job is to try each selector. Priming would count that as set-up."""
    load = selectors("topic://t", "key LIKE '{}%'", primes=False)
    return (n * jobs for jobs in load(tally, n))


def replies(tally: Tally, waiting: int, stale: int) -> Rounds:
    """Each requester opens the queue for its reply's id, and closes it once it has that."""
    producer, receiving = tally.crowd.connect().producer("Q"), tally.crowd.connect()
    ids = (f"id{i}" for i in count())
    fill(tally, producer, (tally.start(correlation=id) for id in ids), stale)
    line: list[tuple[str, Link]] = []
    for jobs in count():
        for id in islice(ids, waiting - len(line)):
            line.append((id, receiving.consumer("Q", 2, f"JMSCorrelationID = '{id}'")))
        tally.crowd.settle()
        answered, line = line[:ROUND], line[ROUND:]
        for id, requester in answered:
            tally.put(producer, tally.start(correlation=id), to=requester)
        tally.take(ROUND)
        for _, requester in answered:
            receiving.detach(requester)
        yield ROUND if jobs else 0


def affinity(tally: Tally, n: int) -> Rounds:
    producer = tally.crowd.connect().producer("Q")
    for _ in range(4):
        tally.crowd.connect().consumer("Q", PLENTY)
    return in_turn(tally, [(producer, tally.start(group=f"g{i}"), None) for i in range(n)])


def waiting_groups(tally: Tally, n: int) -> Rounds:
    producer = tally.crowd.connect().producer(BY_GROUP)
    tally.crowd.connect().consumer(BY_GROUP, prefetch=n)
    fill(tally, producer, cycle(tally.start(group=f"stuck{i}") for i in range(n)), 2 * n)
    tally.crowd.settle(n)
    while tally.crowd.deliveries:
        tally.check(tally.crowd.deliveries.pop())
    worker = tally.crowd.connect().consumer(BY_GROUP, PLENTY)
    return in_turn(tally, [(producer, tally.start(group=f"g{i}"), worker) for i in range(ROUND)])


def behind_the_head(
    tally: Tally, queue: str, starts: Iterator[bytes], depth: int, prefetch: int
) -> Rounds:
    producer = tally.crowd.connect().producer(queue)
    fill(tally, producer, starts, depth)
    tally.crowd.connect().consumer(queue, prefetch)
    tally.crowd.settle(ROUND)
    yield 0
    while True:
        for start in islice(starts, ROUND):
            tally.put(producer, start)
        yield tally.take(ROUND)


def busy_groups(tally: Tally, n: int) -> Rounds:
    starts = cycle(tally.start(group=f"g{i}") for i in range(n))
    return behind_the_head(tally, BY_GROUP, starts, n * DEPTH_OF_A_GROUP, prefetch=4 * n)


def backlog(tally: Tally, n: int) -> Rounds:
    return behind_the_head(tally, "Q", cycle([tally.plain]), n, prefetch=2 * ROUND)


def backlog_before_a_selector(tally: Tally, n: int) -> Rounds:
    producer = tally.crowd.connect().producer("Q")
    fill(tally, producer, cycle([tally.start(key="unwanted")]), n)
    consumer = tally.crowd.connect().consumer("Q", PLENTY, "key = 'wanted'")
    return in_turn(tally, [(producer, tally.start(key="wanted"), consumer)] * ROUND)


SHAPES = {
    "queues": Shape("Queues, all in use", 1000, queues),
    "connections": Shape("Connections, each using a queue of its own", 1000, connections),
    "consumers": Shape("Connections, all using one queue", 1000, consumers),
    "topics": Shape("Subscriptions, half with wildcards; one matches", 1000, topics),
    "fan-out": Shape("Subscriptions; all match", 100, fan_out, job="copy"),
    "queue-selectors": Shape("Selectors `key = …` on a queue", 100, selectors("Q", "key = '{}'")),
    "topic-selectors": Shape(
        "Selectors `key = …` on a topic", 100, selectors("topic://t", "key = '{}'")
    ),
    "patterns": Shape("Selectors `key LIKE …` on a topic", 100, patterns, job="selector tried"),
    "requesters": Shape(
        "Gets by correlation id, waiting on one queue", 200, lambda it, n: replies(it, n, 0)
    ),
    "affinity": Shape("Groups, each kept with a consumer", 1000, affinity, closes=False),
    "waiting-groups": Shape(
        "Groups that wait for a stuck worker while others go on", 1000, waiting_groups, closes=False
    ),
    "busy-groups": Shape(
        f"Groups, all being worked on, {DEPTH_OF_A_GROUP} deep", 1000, busy_groups, closes=False
    ),
    "backlog": Shape("Messages behind the one that is got", 100_000, backlog, closes=False),
    "backlog-selector": Shape(
        "Messages in front of a selector", 100_000, backlog_before_a_selector, closes=False
    ),
    "backlog-id": Shape(
        "Messages in front of gets by correlation id",
        100_000,
        lambda it, n: replies(it, ROUND, n),
        closes=False,
    ),
}
