"""Tests Baton against the Jakarta Messaging 3.1 specification.

With --kit it runs the TCK's standalone tests, and otherwise Baton's own.
"""

import argparse
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from shards import PASSED, TARGET, Jvm, divide

OWN_PACKAGES = ["baton.tck.spec"]
KIT_PACKAGES = ["com.sun.ts.tests.jms.core", "com.sun.ts.tests.jms.core20"]


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/tck/run", description=__doc__)
    parser.add_argument("only", nargs="*", help="run the tests whose CLASS#METHOD has such a part")
    parser.add_argument("--kit", type=Path, metavar="JAR", help="the jar of jakarta.tck:jms-tck")
    parser.add_argument(
        "--plain",
        dest="client",
        action="store_const",
        const="qpid",
        default="baton",
        help="use Qpid JMS's connection factory instead of Baton's",
    )
    parser.add_argument(
        "--brokers", type=positive, default=20, metavar="N", help="how many run at once (20)"
    )
    parser.add_argument(
        "--timeout",
        type=positive,
        default=10_000,
        metavar="MS",
        help="how long a test waits for a message: the kit's jms_timeout (10000)",
    )
    options = parser.parse_args()
    if options.kit and not options.kit.exists():
        parser.error(f"--kit: {options.kit} does not exist")
    return options


def run_all(jvm: Jvm, tests: list[str], brokers: int) -> int:
    """Prints each failure, and returns how many tests passed."""
    logs = TARGET / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    passed = 0
    pool = ThreadPoolExecutor(brokers)
    try:
        log_of = {}
        for number, shard in enumerate(divide(tests)):
            log = logs / f"{number}.log"
            log_of[pool.submit(jvm.run, shard, log)] = log
        for finished in as_completed(log_of):
            for test, outcome in finished.result().items():
                if outcome == PASSED:
                    passed += 1
                else:
                    print(f"FAILED {test}\n  {outcome}\n  {log_of[finished]}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return passed


def main() -> None:
    options = parse_options()
    jvm = Jvm(options.kit, options.client, options.timeout)
    tests = jvm.list_tests(KIT_PACKAGES if options.kit else OWN_PACKAGES)
    if not tests:
        sys.exit(f"{options.kit or TARGET} has no tests")
    if options.only:
        tests = [test for test in tests if any(part in test for part in options.only)]
        if not tests:
            sys.exit(f"no test's name has {' or '.join(options.only)}")

    suite = "the TCK's" if options.kit else "Baton's own"
    factory = "Baton's" if options.client == "baton" else "Qpid JMS's"
    print(f"Running {len(tests)} of {suite} tests through {factory} factory", flush=True)
    started = time.monotonic()
    passed = run_all(jvm, tests, options.brokers)
    print(f"Finished in {time.monotonic() - started:.0f} s")
    print(f"{passed} passed, {len(tests) - passed} failed")
    sys.exit(0 if passed == len(tests) else 1)


if __name__ == "__main__":
    main()
