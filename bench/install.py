"""Builds Baton, and installs under .tools whichever peers are absent."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

from processes import BenchError, output_of, progress

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
TOOLS = ROOT / ".tools"
WORK = TOOLS / "bench"

NATS_VERSION = "2.10.27"
RAMQP_VERSION = "0.9.5"
RABBITMQ_SERIES = "4.2"
CLASS_PATH_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"


def workspace_binary(package: str) -> Path:
    progress(f"Building {package}")
    output_of(["cargo", "build", "--release", "--locked", "--package", package], cwd=ROOT)
    metadata = output_of(["cargo", "metadata", "--format-version=1", "--no-deps"], cwd=ROOT)
    return Path(json.loads(metadata)["target_directory"]) / "release" / package


def ramqp() -> Path:
    root = TOOLS / f"ramqp-{RAMQP_VERSION}"
    binary = root / "bin" / "ramqp-brokerd"
    if not binary.exists():
        progress("Building rAMQP, which takes some minutes")
        crate = ["ramqp-broker", "--version", RAMQP_VERSION, "--features", "store-redb"]
        output_of(["cargo", "install", *crate, "--root", root])
    return binary


def rabbitmq() -> Path:
    return conda_prefix(
        f"rabbitmq-{RABBITMQ_SERIES}", f"rabbitmq-server={RABBITMQ_SERIES}", "bin/rabbitmq-server"
    )


def nats() -> Path:
    """Built from source, since Debian's is too old to sync before it confirms."""
    root = TOOLS / f"nats-{NATS_VERSION}"
    binary = root / "nats-server"
    if not binary.exists():
        progress("Building nats-server, which takes a minute")
        # `scripts/setup` installs one there if the system has none.
        go = shutil.which("go", path=TOOLS / "go/bin") or "go"
        module = f"github.com/nats-io/nats-server/v2@v{NATS_VERSION}"
        output_of(["env", "CGO_ENABLED=0", f"GOBIN={root}", go, "install", module])
    return binary


def conda_prefix(name: str, package: str, proof: str) -> Path:
    prefix = TOOLS / name
    if not (prefix / proof).exists():
        progress(f"Installing {package}")
        output_of(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", package])
    return prefix


def proton_client() -> tuple[Path, str]:
    """Compiles the load generator on Qpid Proton C, and gives it with that library's version."""
    try:
        version = output_of(["pkg-config", "--modversion", "libqpid-proton"])
    except BenchError:
        raise BenchError("Qpid Proton C is needed: in Debian, libqpid-proton11-dev") from None
    binary, sources = WORK / "proton-load", sorted((BENCH / "proton").glob("*.c"))
    flags = output_of(["pkg-config", "--cflags", "--libs", "libqpid-proton"]).split()
    WORK.mkdir(parents=True, exist_ok=True)
    output_of(["cc", "-O2", "-Wall", "-Wextra", "-o", binary, *sources, *flags])
    return binary, version


def java_project(name: str, pom: Path | None = None) -> list[Path]:
    """Compiles the sources in a folder here, and gives their class path."""
    pom, sources = pom or BENCH / name / "pom.xml", sorted((BENCH / name).glob("*.java"))
    classes = WORK / "java" / name
    classes.mkdir(parents=True, exist_ok=True)
    listing = classes / f"class-path-{hashlib.sha256(pom.read_bytes()).hexdigest()[:16]}"

    def jars() -> list[Path]:
        return [Path(jar) for jar in listing.read_text().split(":")]

    if not listing.exists() or not all(jar.exists() for jar in jars()):
        progress(f"Fetching the Java libraries for {name}")
        output_of(["mvn", "-B", "-q", "-f", pom, f"-Dmdep.outputFile={listing}", CLASS_PATH_GOAL])
    output_of(["javac", "-proc:none", "-cp", listing.read_text(), "-d", classes, *sources])
    return [classes, *jars()]


def artemis_libaio(class_path: list[Path]) -> Path:
    """A folder with the native libraries of Artemis's libaio journal, which is for x86-64."""
    jar = next(jar for jar in class_path if "artemis-native" in jar.name)
    with zipfile.ZipFile(jar) as archive:
        binding = archive.extract("lib/linux-x86_64/libartemis-native-64.so", WORK / "native")
    folder = Path(binding).parent
    if shutil.which("micromamba"):
        # Only libaio itself is taken, so that the JVM keeps the system's other libraries.
        library = "lib/libaio.so.1"
        shutil.copy(conda_prefix("libaio", "libaio", library) / library, folder)
    return folder
