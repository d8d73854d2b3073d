"""Published MQSC scripts, from the directory in BATON_CORPUS. Run it without a network."""

import os
import re
from pathlib import Path

import pytest

from harness.mqsc import mqsc, run_mqsc
from harness.sites import Sites

SCRIPTS = sorted((Path(os.environ["BATON_CORPUS"]) / "ibm-mq").glob("*.mqsc"))
DEFINITION = re.compile(r"^def(?:ine)? +(\w+) *(\([^)]*\))", re.IGNORECASE | re.MULTILINE)
# The failing commands, by how their lines begin. MQ refuses them too, but for START SERVICE, whose
# program no baton.toml allows here.
FAILURES = {
    "hash-comment.mqsc": {"STOP LISTENER": "AMQ8147E", "# Define": "AMQ8405I"},
    "service-continuation.mqsc": {
        "STOP SERVICE": "AMQ8147E",
        "DELETE SERVICE": "AMQ8147E",
        "START SERVICE": "AMQ8135E",
    },
}


def test_there_are_scripts():
    assert SCRIPTS


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_script_gives_its_objects_or_mqs_errors(script, tmp_path):
    text, failures = script.read_text(), FAILURES.get(script.name, {})
    expected = [
        (str(number), message)
        for number, line in enumerate(text.splitlines(), 1)
        for start, message in failures.items()
        if line.startswith(start)
    ]
    with Sites(tmp_path) as sites:
        [broker] = sites.start("Q", dev=False)
        ended = run_mqsc(broker, "", "-f", script)
        errors = re.findall(r"baton: error: .*?:(\d+): (AMQ\w+)", ended.stderr)
        assert (errors, ended.returncode) == (expected, 10 if failures else 0), ended.stderr
        objects = [f"DISPLAY {kind}{name}" for kind, name in DEFINITION.findall(text)]
        mqsc(broker, "\n".join(objects).replace("+QMNAME+", "Q"))
