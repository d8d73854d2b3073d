"""Generated requests to every route of the OpenAPI document, where they can reach nothing else."""

import subprocess

from harness.broker import REPOSITORY


def test_schemathesis_finds_no_server_error(tmp_path):
    isolate = REPOSITORY / "tests/failover/isolate"
    subprocess.run([isolate, "-m", "harness.api_fuzzing", tmp_path], check=True, timeout=1800)
