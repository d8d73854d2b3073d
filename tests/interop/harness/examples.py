"""Builds the programs in examples/, and again only when what they are made from has changed."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from harness.broker import REPOSITORY

EXAMPLES = REPOSITORY / "examples"
PRODUCTS = {
    "go": "orders",
    "java": "target/token-worker.jar",
    "jms": "target/ordered-worker.jar",
    "spring": "target/spring-orders.jar",
}
# These take the JMS client from Maven's local repository, where scripts/setup puts it.
ON_THE_JMS_CLIENT = {"jms", "spring"}


def program(name: str) -> str:
    """scripts/setup installs a toolchain under .tools if the machine's own is too old."""
    path = f"{REPOSITORY}/.tools/{name}/bin{os.pathsep}{os.environ['PATH']}"
    return shutil.which(name, path=path) or name


def built(name: str) -> Path:
    project = EXAMPLES / name
    product = project / PRODUCTS[name]
    # Test processes run side by side. Go takes a lock of its own on go.mod.
    with (project / ("main.go" if name == "go" else "pom.xml")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if name == "go":
            subprocess.run([program("go"), "-C", project, "build"], check=True)
        elif not product.exists() or product.stat().st_mtime < _last_change(project):
            maven = ["mvn", "--batch-mode", "--quiet", "--file", str(project), "package"]
            subprocess.run(maven, check=True)
            # Maven leaves a jar alone if only a dependency has changed.
            product.touch()
    return product


def _last_change(project: Path) -> float:
    inputs = [project / "pom.xml", *(project / "src").rglob("*")]
    if project.name in ON_THE_JMS_CLIENT:
        inputs += (REPOSITORY / "clients/jms/jakarta/target").glob("*.jar")
    return max(path.stat().st_mtime for path in inputs)
