"""`baton diagnose` on a host's faults: its process, settings, disk and certificates."""

import signal
import subprocess

from proton import Message

from harness.broker import BINARY
from harness.commands import command
from harness.diagnosis import (
    evidence,
    findings,
    mend,
    named,
    only,
    place,
    report,
    run,
    running,
    shell_line,
)
from harness.errors import refused
from harness.small_disk import SmallDisk
from harness.waiting import DEADLINE_SECONDS, wait_until

SLOW_SYNC = """
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int fdatasync(int file) {
    if (access(getenv("SLOW_WHILE"), F_OK) == 0) usleep(300000);
    return syscall(SYS_fdatasync, file);
}
"""


def test_a_frozen_queue_manager_on_this_host_is_no_network_break(start_broker):
    broker = start_broker(dev=False)
    broker.process.send_signal(signal.SIGSTOP)
    with running(BINARY, "status", "--check", *place(broker)) as plugin:
        [finding] = findings(broker)
        assert plugin.wait(DEADLINE_SECONDS) == 2
    assert (finding["kind"], finding["commands"]) == ("manager_down", [])
    assert "hangs" in finding["summary"]


def test_a_bad_configuration_and_a_stopped_queue_manager(start_broker, tmp_path):
    broker = start_broker(dev=False)
    config = tmp_path / "baton.toml"
    good = "data = 'data'\nlisten = '127.0.0.1:0'\nhttp = '127.0.0.1:0'\n"
    for wrong, cause in [
        ("idle_timout = '5s'", "baton.toml:4: unknown field `idle_timout`"),
        ("memory_limit = 'lots'", "memory_limit"),
        ("[tls]\ncertificate = 'gone.pem'", "gone.pem"),
    ]:
        config.write_text(good + wrong)
        assert cause in evidence(only(broker, "bad_configuration", str(config), "--config", config))
    config.write_text(good)
    broker.stop()
    [down] = report("--config", config)["findings"]
    assert down["kind"] == "manager_down"
    with running("/bin/sh", "-c", f"exec {shell_line(down)}"):
        wait_until((broker.data / "local.url").exists, "the start")
        assert findings(broker, "--config", config) == []


def test_a_full_disk(start_broker, tmp_path, request):
    disk = SmallDisk(tmp_path / "disk", 80)
    request.addfinalizer(disk.unmount)
    broker = start_broker(data=disk.mount_point / "data", launcher=disk.launcher)
    disk.occupy_the_rest()
    sender = broker.connect().sender("Q")
    with refused(2056):
        for _ in range(80):
            sender.send(Message(body=bytes(1 << 20), durable=True))
    found = findings(broker)
    assert ("full_disk", "$sys.failsafe") in named(found)
    assert "Q" in mend(found[0]).split()


def test_a_slow_disk(start_broker, tmp_path):
    shim, switch = tmp_path / "slow.so", tmp_path / "slow"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-o", shim, "-"]
    subprocess.run(compiler, input=SLOW_SYNC, text=True, check=True)
    broker = start_broker(launcher=["env", f"LD_PRELOAD={shim}", f"SLOW_WHILE={switch}"])
    broker.put("Q", ["job"] * 100)
    switch.touch()
    with running(*command(broker, "consume", "Q", "--to", "DONE")):
        found = wait_until(lambda: report(*place(broker), interval="700ms")["findings"], "one")
    assert named(found) == [("slow_disk", "$sys.failsafe")]
    assert "took" in evidence(found[0]) or "has taken" in evidence(found[0])
    assert "$sys.failsafe" in mend(found[0])


def test_an_expiring_certificate(start_broker, tmp_path):
    assert run(BINARY, "cert", "init", "--dir", tmp_path / "tls", "--days", "2").returncode == 0
    broker = start_broker("--tls", tmp_path / "tls", dev=False)
    [finding] = findings(broker)
    assert (finding["kind"], finding["severity"]) == ("expiring_certificate", "critical")
