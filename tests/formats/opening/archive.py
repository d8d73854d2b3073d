"""A fixture's archive. Segments are mostly zeroes, so they are kept and unpacked as holes."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

FIXTURES = Path(__file__).resolve().parents[1]
EXPECTED = "expected.json"
DUMP = "dump.sql"


def pack(folder: Path, archive: Path) -> None:
    with TemporaryDirectory() as holey:
        subprocess.run(["cp", "--archive", "--sparse=always", f"{folder}/.", holey], check=True)
        options = ["--format=gnu", "--sparse", "--hole-detection=raw", "--sort=name", "--mtime=@0"]
        options += ["--owner=0", "--group=0", "--numeric-owner", "--use-compress-program=gzip -9n"]
        subprocess.run(["tar", *options, "-cf", archive, "-C", holey, "."], check=True)


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    subprocess.run(["tar", "-xzmf", archive, "--no-same-owner", "-C", folder], check=True)
