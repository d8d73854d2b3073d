"""Makes a set of fixtures with the binary that BATON names."""

import argparse
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from making.stories import tell
from opening.archive import EXPECTED, FIXTURES, pack
from opening.database import Postgres, running_postgres
from opening.site import WITH_DATABASE, Site

KINDS = ("lone", "encrypted", "shared", "group", "network", *WITH_DATABASE)


def make(kind: str, archive: Path, postgres: Postgres) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) / kind
        folder.mkdir()
        database = postgres.new_database() if kind in WITH_DATABASE else ""
        with Site(kind, folder, Path(scratch), database) as site:
            books = tell(site, postgres)
        (folder / EXPECTED).write_text(json.dumps(books, indent=1) + "\n")
        pack(folder, archive)
    print(f"{archive.name}: {archive.stat().st_size >> 10} KiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/formats/make", description=__doc__)
    parser.add_argument("set", help="its directory, such as v2")
    parser.add_argument("--replace", action="store_true", help="only before its release")
    parser.add_argument(
        "--only", choices=KINDS, nargs="+", default=KINDS, help="some of its archives"
    )
    arguments = parser.parse_args()
    directory = FIXTURES / arguments.set
    if not re.fullmatch(r"v\d+", arguments.set):
        parser.error("a set's name is v and a number")
    if directory.exists() and not arguments.replace:
        parser.error(f"{arguments.set} exists; a set that has been released is never made again")

    directory.mkdir(exist_ok=True)
    with running_postgres() as postgres:
        for kind in arguments.only:
            make(kind, directory / f"{kind}.tar.gz", postgres)


if __name__ == "__main__":
    main()
