"""Runs schemathesis against a broker of its own. It needs a network namespace to itself."""

import os
import subprocess
import sys
from pathlib import Path

from harness.broker import Broker
from harness.rest import Rest, http_port

# Of all names, schemathesis tries this one most.
NAME = "0"
CONFORMANCES = [f"{it}_conformance" for it in ("status_code", "content_type", "response_schema")]
CHECKS = ",".join(["not_a_server_error", *CONFORMANCES])


def fuzz(broker, folder):
    rest = Rest.as_admin(broker)
    for kind in ("queue", "topic", "store", "user", "group", "channel"):
        rest.call(f"{kind}_create", name=NAME)
    rest.call("gateway_create", family="route", name=NAME)
    command = [sys.executable, "-m", "schemathesis.cli", "run"]
    command += [f"http://127.0.0.1:{http_port(broker)}/api/v1/openapi.json"]
    command += ["--auth", f"admin:{broker.secret}", "--exclude-operation-id", "stop"]
    command += ["--checks", CHECKS, "--seed", os.environ.get("INTEROP_SEED", "1")]
    command += ["--phases", os.environ.get("SCHEMATHESIS_PHASES", "fuzzing")]
    command += ["--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "8")]
    command += ["--generation-database", "none", "--suppress-health-check", "all", "--no-color"]
    settings = os.environ | {"SCHEMATHESIS_HOOKS": "harness.api_hooks"}
    subprocess.run(command, cwd=folder, env=settings, check=True)
    assert Rest.as_admin(broker).call("status")["state"] == "running"


def main():
    routes = subprocess.check_output(["ip", "route", "show", "table", "all"])
    assert not routes, "this is not a new network namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder = Path(sys.argv[1])
    broker = Broker(folder / "data", folder / "broker.log", dev=False)
    broker.start()
    try:
        fuzz(broker, folder)
    finally:
        broker.discard()
        print(broker.log[-2000:])


if __name__ == "__main__":
    main()
