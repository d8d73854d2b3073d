"""What earlier releases stored opens, whole, and goes on working."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from opening.archive import DUMP, EXPECTED, FIXTURES, unpack
from opening.database import Postgres, running_postgres
from opening.messages import Json, assert_are, available
from opening.site import WITH_DATABASE, Site, offline
from opening.verify import (
    check_contents,
    check_definitions,
    consume_all,
    run,
    steady_time,
    take_steps,
)

SETS = sorted(path.name for path in FIXTURES.glob("v[0-9]*"))
assert SETS, "the fixtures are missing"

for_every_set = pytest.mark.parametrize("kept", SETS)


@pytest.fixture(scope="module")
def postgres() -> Iterator[Postgres]:
    with running_postgres() as server:
        yield server


def copy_of(kept: str, kind: str, tmp_path: Path) -> tuple[Path, Json]:
    folder = tmp_path / kind
    unpack(FIXTURES / kept / f"{kind}.tar.gz", folder)
    return folder, json.loads((folder / EXPECTED).read_text())


def succeeds(*words: str | Path) -> None:
    finished = offline(*words)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def open_and_use(site: Site, books: Json) -> None:
    now = max(map(steady_time, books.values()))
    site.start()
    for name, book in books.items():
        check_contents(site, name, book, now)
    for name, book in books.items():
        take_steps(site, name, book)
    if site.kind == "group":
        # The rest then comes from another node's copy.
        site.manager("QM1").stop()
    else:
        # The rest then comes from a new checkpoint, on top of the old files.
        site.stop()
        site.start()
    for name, book in books.items():
        consume_all(site.manager(name), book, now)


@for_every_set
@pytest.mark.parametrize("kind", ["lone", "encrypted", "shared", "group", "network"])
def test_a_data_directory_opens_whole_and_goes_on(kept: str, kind: str, tmp_path: Path) -> None:
    folder, books = copy_of(kept, kind, tmp_path)
    with Site(kind, folder, tmp_path) as site:
        open_and_use(site, books)


@for_every_set
@pytest.mark.parametrize("kind", ["lone", "encrypted", "shared", "group"])
def test_a_check_finds_no_damage(kept: str, kind: str, tmp_path: Path) -> None:
    folder, _ = copy_of(kept, kind, tmp_path)
    site = Site(kind, folder, tmp_path)
    succeeds("check", "--data", site.brokers[0].data, *site.access)


@for_every_set
@pytest.mark.parametrize("kind", WITH_DATABASE)
def test_stores_in_postgresql_open_whole_and_go_on(
    kept: str, kind: str, postgres: Postgres, tmp_path: Path
) -> None:
    folder, books = copy_of(kept, kind, tmp_path)
    database = postgres.new_database(folder / DUMP)
    with Site(kind, folder, tmp_path, database) as site:
        if kind == "postgres":
            # Without a user in it, the stored one is used.
            site.brokers[0].command += ["--store", f"orders:url={database.replace('baton@', '')}"]
        open_and_use(site, books)


@for_every_set
@pytest.mark.parametrize("kind", ["lone", "encrypted"])
def test_a_backup_restores_whole_and_goes_on(kept: str, kind: str, tmp_path: Path) -> None:
    folder, books = copy_of(kept, kind, tmp_path)
    (folder / "data").rename(folder / "original")
    with Site(kind, folder, tmp_path) as site:
        succeeds("restore", folder / "QM1.backup", "--data", folder / "data", *site.access)
        open_and_use(site, books)


@for_every_set
def test_exported_definitions_and_unloaded_messages_load(kept: str, tmp_path: Path) -> None:
    folder, books = copy_of(kept, "lone", tmp_path)
    book = books["QM1"]
    with Site("lone", tmp_path / "new", tmp_path) as site:
        site.start()
        broker = site.manager("QM1")
        run(broker, "import", "json", folder / "definitions.json")
        check_definitions(broker.connect(), book["definitions"])

        assert book["unloads"]
        for file, queue in book["unloads"].items():
            run(broker, "load", queue, "--file", folder / file)
            unloaded = [it for it in book["queues"][queue]["messages"] if "only" not in it]
            assert_are(broker.consume(queue), available(unloaded, 0), file)


def test_a_newer_replica_state_is_refused_and_nothing_is_changed(tmp_path: Path) -> None:
    folder, _ = copy_of(SETS[0], "group", tmp_path)
    journal = folder / "node1/journal"
    newer = b"BATONREP" + (9999).to_bytes(4, "little") + bytes(4)
    (journal / "replica.state").write_bytes(newer + zlib.crc32(newer).to_bytes(4, "little"))

    def checksums() -> dict[str, int]:
        return {path.name: zlib.crc32(path.read_bytes()) for path in journal.iterdir()}

    before = checksums()
    with Site("group", folder, tmp_path) as site:
        refused = offline(*site.brokers[0].command[1:], "--listen", "127.0.0.1:0")

    assert refused.returncode == 1
    assert "replica.state has format version 9999" in refused.stderr
    assert checksums() == before
