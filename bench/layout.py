"""Rewrites the list of functions that the linker keeps together: those that a broker runs."""

import argparse
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import install

SCRIPT = install.ROOT / "crates/baton/layout.ld"
MOST_UNUSED_BYTES = 1024
IDLE_SECONDS = 20
FILL = "bench fill DEEP.{} --count 30000 --queues 2 --mixed"
LOAD = "bench A B C D E1 T S --duration 1"
# Valgrind lets `prctl` tell of a vDSO that it has unmapped, so that call is made to fail.
CALLGRIND = """strace -D -f --seccomp-bpf -o /dev/null -e trace=prctl -e inject=prctl:error=EINVAL
    valgrind -q --tool=callgrind --demangle=no --compress-strings=no --fair-sched=yes"""


@contextmanager
def broker(binary: Path, directory: Path, *wrapper: str) -> Iterator[tuple[int, str]]:
    """Gives its process id and URL. It is asked to stop, since a killed one leaves no profile."""
    places = ["--data", str(directory / "data"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command = [*wrapper, str(binary), "serve", "--dev", *places]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGTERM)


def profile(binary: Path, directory: Path) -> set[str]:
    """The functions of a first start, of a start after a crash, and of the usual loads."""

    def run(url: str, *commands: str) -> None:
        for command in commands:
            words = [str(binary), *command.split(), "--url", url]
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL)

    callgrind = [*CALLGRIND.split(), f"--callgrind-out-file={directory}/%p.profile"]
    with broker(binary, directory, *callgrind) as (_, url):
        run(url, FILL, LOAD)
    with broker(binary, directory) as (pid, url):
        run(url, FILL)
        os.kill(pid, signal.SIGKILL)
    with broker(binary, directory, *callgrind) as (_, url):
        run(url, "bench first DEEP.0")
        # Long enough for the work that an idle broker does.
        time.sleep(IDLE_SECONDS)
    text = "".join(it.read_text() for it in directory.glob("*.profile"))
    return set(re.findall(r"^fn=([\w$.]+)", text, re.MULTILINE))


def stem_of(symbol: str) -> str:
    """A pattern without the hashes, which change with the compiler and the dependencies."""
    stem = re.sub(r"17h[0-9a-f]{16}E.*|\.llvm\..*|(?<!\.)\.\d+$", "", symbol)
    if stem.startswith("_R"):
        return re.sub(r"Cs\w{1,11}?_", "Cs*_", stem) + "*"
    return stem + ("17h*" if symbol.startswith(f"{stem}17h") else "*" if stem != symbol else "")


def patterns_for(run: set[str], binary: Path) -> list[str]:
    """A generic function keeps its hash, if the instances that were not run are too long."""
    listing = subprocess.check_output(["nm", "--defined-only", "-S", binary], text=True)
    rows = [row for line in listing.splitlines() if len(row := line.split()) == 4]
    sizes = {symbol: int(size, 16) for _, size, _, symbol in rows}
    unused: Counter[str] = Counter()
    for symbol in sizes.keys() - run:
        unused[stem_of(symbol)] += sizes[symbol]
    used = run.intersection(sizes)
    print(f"{len(used):,} functions of {sum(sizes[it] for it in used):,} bytes were run")
    return sorted({it if unused[stem_of(it)] > MOST_UNUSED_BYTES else stem_of(it) for it in used})


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/layout", description=__doc__)
    parser.add_argument("--binary", type=Path, help="a release build; by default one is made")
    binary = parser.parse_args().binary or install.workspace_binary("baton")
    with tempfile.TemporaryDirectory() as directory:
        patterns = patterns_for(profile(binary, Path(directory)), binary)
    lines = ["/* Written by bench/layout. */", "SECTIONS { .text.broker : { *("]
    lines += [f".text*.{pattern}" for pattern in patterns]
    SCRIPT.write_text("\n".join([*lines, ") } } INSERT BEFORE .text;\n"]))
    print(f"{len(patterns):,} patterns in {SCRIPT}")


if __name__ == "__main__":
    main()
