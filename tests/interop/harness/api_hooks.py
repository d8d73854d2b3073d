"""What schemathesis may not send as it is. Loaded through SCHEMATHESIS_HOOKS."""

import hashlib
import os
from pathlib import Path

import schemathesis

LONGEST_WAIT_MS = 5


def confine(value):
    """Keeps each attribute that could name a place in the scratch directory, or on loopback."""
    if isinstance(value, list):
        return [confine(each) for each in value]
    if not isinstance(value, dict):
        return value
    confined = {}
    for key, each in value.items():
        confined[key] = confine(each)
        if isinstance(each, str) and any(word in key.lower() for word in ("path", "file", "dir")):
            confined[key] = str(
                Path(os.getcwd()) / hashlib.sha256(ascii(each).encode()).hexdigest()
            )
        elif isinstance(each, str) and any(word in key.lower() for word in ("url", "daemon")):
            confined[key] = "amqp://127.0.0.1:1"
    return confined


@schemathesis.hook
def before_call(_context, case, _options):
    case.body = confine(case.body)
    if isinstance(case.body, dict) and case.body.get("command") == "stop":
        case.body = {"command": "status"}
    if isinstance(case.query, dict) and str(case.query.get("wait_ms")).isdigit():
        wait = int(case.query["wait_ms"])
        case.query["wait_ms"] = wait if wait > 120_000 else min(wait, LONGEST_WAIT_MS)
    if isinstance(case.query, dict) and str(case.query.get("wait")).lstrip("+").isdigit():
        case.query["wait"] = LONGEST_WAIT_MS
    # Any other name would end the request before it had done anything.
    if "manager" in (case.path_parameters or {}):
        case.path_parameters["manager"] = "QM1"
