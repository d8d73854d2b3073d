"""What a new user reads first: the README, installing, the command line and the examples."""

import re
import tomllib

from harness.broker import REPOSITORY
from harness.examples import PRODUCTS, built
from harness.waiting import eventually, wait_until
from manual.page import follows

TERMINATED = 143


@follows("README.md")
def test_the_readme(page, host):
    host.serve(page.step("cargo run").text.replace("cargo run --release --", "baton"))
    host.follow(page.until("baton consume"))
    worker = host.start(page.step("baton consume"))
    host.expect("baton queue show ORDERS", dequeued=3)
    assert worker.stop().split()[:3] == ["first", "second", "third"]

    readme = (REPOSITORY / "README.md").read_text()
    console = re.search(r"<(http://127.*?)>", readme)[1]
    assert "<title>" in host.run(f"curl --fail {console}")
    workspace = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]
    assert f"Rust {workspace['package']['rust-version']} or later" in readme


@follows("docs/install.md")
def test_installing(page, host):
    host.follow(page.rest())
    assert "baton" in host.run("source baton.bash && complete -p baton")
    assert ".TH" in host.run("cat man/man1/baton.1 man/man1/baton-queue-create.1")


@follows("docs/cli.md")
def test_the_command_line(page, host):
    def work(text, queue, count):
        """Runs a worker until it has emptied the queue."""
        host.run(f"baton put {queue} job --count {count}")
        worker = host.start(page.step(text))
        host.expect(f"baton queue show {queue}", depth=0)
        return worker.stop()

    host.serve()
    host.run("baton put ORDERS a b c && baton queue create QMB usage=xmit")
    host.run(page.step("baton status --check"))
    host.run("baton queue purge ORDERS")
    host.write("a.password", "secret\n")
    host.follow(page.until("baton put ORDERS"))

    host.run("head -c 3000 /dev/urandom | tee page.png > original.png")
    host.follow(page.until("baton get ORDERS --wait"))
    assert host.run(page.step("baton get ORDERS --wait")) == "urgent"
    host.follow(page.until("baton get ORDERS --selector"))
    host.run("cmp page.png original.png && baton put ORDERS local abroad -p region=EU")
    assert host.follow(page.until("baton consume")) == "localabroad\n"
    host.expect("baton queue show NUMBERS", depth=1000)

    assert work("baton consume ORDERS", "ORDERS", 1).startswith("abroad\njob\n")
    work("--to SHOUTED", "ORDERS", 2)
    assert host.take("SHOUTED", 2) == ["JOB", "JOB"]
    host.write("ship.sh", "#!/bin/sh\ncat >> shipped\n")
    host.run("baton token init TOKEN.Q")
    work("--token", "ORDERS", 2)
    assert host.path("shipped").read_text() == "jobjob"

    host.run("head -c 2M /dev/urandom | tee film.mkv > original.mkv && mkdir photos")
    host.follow(page.until("baton subscribe"))
    host.run("cmp film.mkv original.mkv")

    subscriber = host.start(page.step("baton subscribe 'prices"))
    wait_until(lambda: host.json("baton subscription list"), "the subscription")
    host.follow(page.until("baton request"))
    subscriber.await_output("2410\n")

    host.start(page.step("baton consume QUOTES"))
    assert host.run(page.step("baton request")) == "ONE ANVIL"

    host.run("baton put ORDERS.FAILED again")
    host.follow(page.rest())
    assert host.take("ORDERS") == ["again"]


@follows("examples/README.md")
def test_the_examples(page, host):
    for name in PRODUCTS:
        built(name)
    host.link("examples", REPOSITORY / "examples")
    host.run("export JDK_JAVA_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx128m'")
    host.serve()

    host.follow(page.until("ordered-worker.jar"))
    worker = host.start(page.step("ordered-worker.jar"))
    assert host.follow(page.until("baton queue create ORDERS")).endswith("first\nsecond\nthird\n")
    worker.stop(TERMINATED)

    host.follow(page.until("spring-orders.jar"))
    spring = host.start(page.step("spring-orders.jar"))
    host.expect("baton queue show ORDERS", dequeued=2, dead_lettered=1)
    assert host.run(page.step("baton get SHIPPED")) == "shipped anvil\nshipped rocket\n"
    spring.stop(TERMINATED)

    host.start(page.step("reply_server.py"))
    request = page.step("request.py")
    assert host.run(request).split() == request.comment.split(", ")

    subscriber = host.start(page.step("subscribe.js"))
    wait_until(lambda: host.json("baton subscription list"), "the subscription")
    host.follow(page.until("baton queue create PARCELS"))
    eventually(lambda: subscriber.output, "prices.gold 2400\n")

    host.follow(page.until("orders receive"))
    receive = page.step("orders receive")
    receiver = host.start(receive)
    host.expect("baton queue show PARCELS", depth=0, duplicates=1, dead_lettered=1)
    receiver.await_output(receive.comment)

    host.follow(page.until("token_worker.py"))
    for program in ("token_worker.py", "token-worker.jar"):
        worker = host.start(page.step(program))
        assert host.take("RESULTS", 2) == ["first", "second"]
        worker.stop(TERMINATED)
        host.expect("baton queue show WORK", input_handles=0)
        host.run("baton put WORK first second")

    # tests/interop/test_heartbeats.py waits for its commit.
    host.run("baton queue purge WORK")
    host.follow(page.until("long_handler.py"))
    host.start(page.step("long_handler.py"))
    host.expect("baton queue show WORK", held=1)
