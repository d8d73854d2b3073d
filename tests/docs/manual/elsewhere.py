"""The steps that no page's test follows: why not, and what covers each instead."""

import re
from dataclasses import dataclass

from manual.markdown import Step


@dataclass(frozen=True)
class Exemption:
    """`page` and `text` are regular expressions, and `covered_by` is a file."""

    page: str
    language: str
    text: str
    reason: str
    covered_by: str | None

    def applies_to(self, step: Step) -> bool:
        is_there = re.search(self.page, step.page) and step.language == self.language
        return bool(is_there and re.search(self.text, step.text))


ANY = ""
BUILD = "It builds, which needs minutes or a package registry"
SUITE = "It runs a suite of tests"
LONG_RUN = "It is a long run"

EXEMPTIONS = [
    Exemption(ANY, "rust", ANY, "It is compiled as a doc test", "crates/baton-client/src/lib.rs"),
    Exemption(ANY, "java", ANY, "It is compiled", "tests/docs/test_snippets.py"),
    Exemption("architecture", "", "│", "It is a diagram", None),
    Exemption(ANY, "sh", r"^cargo build ", BUILD, "scripts/test"),
    Exemption(ANY, "sh", r"^scripts/setup && cargo build ", BUILD, "scripts/test"),
    Exemption(ANY, "sh", r"^mvn --file clients/jms install ", BUILD, "scripts/setup"),
    Exemption("examples", "sh", r"^(pip install|npm ci) ", BUILD, "scripts/setup"),
    Exemption("examples", "sh", r"^(mvn|go) ", BUILD, "tests/interop/harness/examples.py"),
    Exemption(ANY, "sh", r"^scripts/test$|\bpytest |\bmvn .* test\b", SUITE, "scripts/test"),
    Exemption(ANY, "sh", r"\btests/failover/run ", LONG_RUN, "tests/failover/test_short_runs.py"),
    Exemption(ANY, "sh", r"\btests/network/run ", LONG_RUN, "tests/network/test_networks.py"),
    Exemption(ANY, "sh", r"\btests/formats/make ", "It adds a fixture", "tests/formats/README.md"),
    Exemption(ANY, "sh", r"\btests/soak/run ", "It is its own long run", "tests/soak/README.md"),
    Exemption("install", "sh", r"^cargo install |^baton demo$", BUILD, "scripts/check-install"),
    Exemption(
        "install",
        "sh",
        r"^(scripts/package-deb|sudo|podman)\b",
        "It needs a release build, and root or a container engine",
        "scripts/check-packages",
    ),
    Exemption("fuzz", "sh", r"^cargo \+nightly fuzz ", "It needs nightly Rust", "scripts/lint"),
    Exemption(ANY, "sh", r"^bench/", "It is a benchmark, and its own long run", "bench/README.md"),
    Exemption("bench", "sh", r"^baton bench\b", "It is a load", "crates/baton/tests/bench.rs"),
    Exemption(
        "high-availability",
        "text",
        r"^\?failover\.",
        "It needs a JVM and a group that fails over",
        "clients/jms/src/test/java/baton/jms/FailoverTest.java",
    ),
    Exemption(
        "java",
        "properties",
        r"^java\.naming\.",
        "It needs a JVM and a program around it",
        "clients/jms/src/test/java/baton/jms/LookupTest.java",
    ),
    Exemption(
        "jms-bridge",
        "sh",
        r"\bbridge\b",
        "It needs a build and another provider. Of the two jars, only jakarta's is run",
        "tests/soak/run",
    ),
    Exemption(
        "jms-bridge",
        "properties",
        ANY,
        "It needs ActiveMQ",
        "clients/jms/src/test/java/baton/jms/BridgeMessageTest.java",
    ),
    Exemption(
        "triggers",
        "text",
        r"^APPLICID's words",
        "It is the outline of a command line",
        "tests/interop/test_trigger_monitor.py",
    ),
]


def is_covered_elsewhere(step: Step) -> bool:
    return any(exemption.applies_to(step) for exemption in EXEMPTIONS)
