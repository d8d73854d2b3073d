"""What happens to each fixture, from its first start to its last kill.

The same work is done twice. A checkpoint covers the objects named `SAVED`, and those named
`REPLAYED` are only in the journal after it.
"""

import hmac
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.waiting import wait_until
from making import definitions, links, queues, topics, units
from making.book import Book, described, settings
from opening.archive import DUMP
from opening.database import Postgres
from opening.messages import Json
from opening.site import KEY_FILE, NETWORK, PASSWORD, REPLICA_SECRET, REPLICAS, Site, offline
from opening.verify import run

PAGE_SLOTS = 512
SEGMENT_BYTES = 8 << 20


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text)


def plain_key(number: int) -> str:
    """A line of a key file, whose key is one byte over and over."""
    key = bytes([number]) * 32
    key_id = hmac.digest(key, b"baton key id", "sha256")[:4].hex()
    return f"{key_id} {number} {key.hex()}\n"


def write_secrets(site: Site) -> None:
    for broker in site.brokers:
        write_private(broker.data / "admin.secret", f"{PASSWORD}\n")
    if "--key-file" in site.access:
        write_private(site.folder / KEY_FILE, f"baton keys 1\n{plain_key(0)}")
    if site.kind == "group":
        write_private(site.folder / REPLICA_SECRET, f"{PASSWORD}\n")


def newest_pack(store: Path) -> int:
    return max(int(pack.stem.rpartition("-")[2]) for pack in store.glob("*.pack"))


def await_checkpoint(store: Path, after: int) -> None:
    wait_until(lambda: newest_pack(store) > after, f"a checkpoint in {store}")


@contextmanager
def without_checkpoint(site: Site) -> Iterator[None]:
    def newest() -> dict[Path, int]:
        return {pack.parent: newest_pack(pack.parent) for pack in site.folder.rglob("*.pack")}

    before = newest()
    yield
    assert newest() == before, "a checkpoint came too soon; try again when the machine is idle"


def work(book: Book, tag: str, kind: str) -> None:
    definitions.define_manager(book)
    definitions.define_access(book, tag)
    # Every kind of store keeps these alike, and they take the most room.
    if kind == "lone":
        definitions.define_the_rest(book, tag)
    queues.fill_all(book, tag)
    # Encrypted, it would not compress.
    if kind not in ("encrypted", "database"):
        queues.put_long(book, tag)
    topics.publish_all(book, tag)
    units.work_all(book, tag)
    queues.hold_until_the_kill(book, tag)
    units.span_stores(book, tag)


def define_store(book: Book, site: Site) -> None:
    attributes = settings("type=mstore mode=async scan_target_interval=1s scan_iter_interval=10ms")
    if site.kind == "lone":
        attributes |= settings(f"path=elsewhere/orders file_minimum={7 * SEGMENT_BYTES}")
    if site.kind == "postgres":
        attributes = settings("type=dbstore mode=async username=baton")
        moving = {"url": site.database, "password": PASSWORD}
        book.ask("store_create", name="orders", attributes=attributes | moving)
        book.definitions.append(
            {"command": "store_create", "name": "orders", "attributes": attributes}
        )
    else:
        book.define("store_create", name="orders", attributes=attributes)


def leave_a_sparse_segment(book: Book) -> None:
    churn, kept = book.queue("CHURN", "store=orders"), book.queue("COMPACTED", "store=orders")
    # The first fills the store's first segment, which is small.
    book.send(churn, {"body": bytes(100_000)})
    book.put(kept, "moved by compaction")
    book.send(churn, {"body": bytes(SEGMENT_BYTES)})
    book.ask("queue_purge", name=churn)
    book.count(churn, purged=2)


def rotate_key(site: Site) -> None:
    with (site.folder / KEY_FILE).open("a") as keys:
        keys.write(plain_key(1))
    site.brokers[0].await_log(f"every store is encrypted under key {plain_key(1)[:8]}")
    retire: list[str | Path] = ["key", "retire", site.folder / KEY_FILE, plain_key(0)[:8]]
    database = ["--database", site.database] if site.database else []
    retired = offline(*retire, "--data", site.brokers[0].data, *database)
    assert retired.returncode == 0, retired.stderr


def change_saved_pages(book: Book) -> None:
    receiver = book.receiver("DEEP")
    for delivery in receiver.take(2):
        delivery.accept()
    receiver.get().modify(failed=True)
    receiver.close()
    messages = book.queues["DEEP"]["messages"]
    messages[:3] = [described(messages[2], count=1)]
    book.put("DEEP", "after the checkpoint")


def write_files(book: Book, site: Site) -> None:
    if site.kind in ("lone", "encrypted"):
        run(book.broker, "backup", site.folder / "QM1.backup")
    if site.kind == "lone":
        (site.folder / "definitions.json").write_text(
            run(book.broker, "export", "--format", "json")
        )
        for file in ("messages.jsonl", "messages.qload"):
            run(book.broker, "unload", "SAVED.PLAIN", "--file", site.folder / file)
            book.unloads[file] = "SAVED.PLAIN"


def change_members(book: Book) -> None:
    """Each change is a note in the journal."""
    status = {"command": "replica_status"}
    standby = next(it for it in REPLICAS if it != book.ask(**status)["node"])
    book.ask("replica_add", node=standby, address=REPLICAS[standby], duty="recovery")
    book.ask("replica_add", node=standby, address=REPLICAS[standby], duty="voter")
    members = [{"node": node, "address": it, "duty": "voter"} for node, it in REPLICAS.items()]
    book.wait_for(status, members=[{"lag": {"ms": 0}}] * len(members))
    book.check({"members": members, "trouble": None}, **status)


def leave_a_part_prepared(book: Book, site: Site, postgres: Postgres) -> None:
    """Only while another store holds a unit up can a checkpoint find a part of it prepared."""
    store = site.folder / "data/stores/$sys.nonfailsafe"
    await_checkpoint(store, newest_pack(store))
    before = newest_pack(store)
    postgres.stop()
    units.start_undecided_unit(book, "REPLAYED")
    await_checkpoint(store, before)


def tell_one_manager(site: Site, postgres: Postgres) -> Json:
    book, kind = Book(), site.kind

    def start() -> None:
        site.start()
        book.connect(site.manager("QM1"))

    start()
    define_store(book, site)
    units.forget_a_session(book)
    work(book, "SAVED", kind)
    deep = book.queue("DEEP")
    book.put(deep, *map(str, range(30 + (PAGE_SLOTS if kind == "lone" else 0))))
    if kind == "lone":
        leave_a_sparse_segment(book)
    units.span_stores(book, "SAVED.LAST")
    site.kill()

    # A stop writes a checkpoint, and keeps the delivery marks that the kill left.
    start()
    site.stop()
    orders = site.folder / "data/elsewhere/orders"
    uncompacted = newest_pack(orders) if kind == "lone" else 0
    start()
    if kind == "lone":
        await_checkpoint(orders, uncompacted)
    if "--key-file" in site.access:
        rotate_key(site)
    if kind != "postgres":
        book.alter("store", "orders", "scan_target_interval=2d scan_iter_interval=20s")
    # The page that gains this is then written in two parts.
    book.put(deep, "in a second checkpoint")
    site.stop()

    start()
    with without_checkpoint(site):
        book.alter("store", "orders", "mode=sync")
        change_saved_pages(book)
        work(book, "REPLAYED", kind)
        write_files(book, site)
        if kind == "group":
            change_members(book)
        if kind != "postgres":
            site.kill()
    if kind == "postgres":
        leave_a_part_prepared(book, site, postgres)
        site.kill()
        postgres.start()
    if site.database:
        (site.folder / DUMP).write_text(postgres.dump(site.database))
    return {"QM1": book.finish()}


def tell_network(site: Site) -> Json:
    books = {name: Book() for name in NETWORK}
    hub, saved, replayed = books.values()

    def start() -> None:
        site.start()
        for name, book in books.items():
            book.connect(site.manager(name))

    start()
    links.connect(hub, saved, strands_a_message=True)
    site.kill()
    start()
    links.await_return(saved, hub.broker.name)
    site.stop()
    start()
    with without_checkpoint(site):
        links.connect(hub, replayed, strands_a_message=False)
        site.kill()
    return {name: book.finish() for name, book in books.items()}


def tell(site: Site, postgres: Postgres) -> Json:
    """Returns what each queue manager must have."""
    began = time.time()
    write_secrets(site)
    books = tell_network(site) if site.kind == "network" else tell_one_manager(site, postgres)
    assert time.time() < began + queues.LAPSE_SECONDS, "it took so long that messages have lapsed"
    return books
