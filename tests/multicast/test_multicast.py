"""Runs the tests beside this one in their namespaces, with fewer messages."""

import os
import subprocess
from pathlib import Path


def test_multicast(tmp_path: Path) -> None:
    subprocess.run(
        [Path(__file__).with_name("run"), "--basetemp", tmp_path / "run"],
        env=os.environ | {"MULTICAST_MESSAGES": "2000"},
        check=True,
        timeout=600,
    )
