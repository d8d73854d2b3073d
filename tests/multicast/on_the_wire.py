"""What a channel sends, as receivers on a lossy network and other people's PGM code find it."""

import os
import socket
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

from proton import Message

from harness.errors import refused
from harness.waiting import eventually, wait_until
from hosts import DATAGRAMS, GROUP, ONE_IN_TWENTY, PORT, Site, loss, next_line, subscribe, take
from network import CLIENTS, NODES, host, run

MESSAGES = int(os.environ.get("MULTICAST_MESSAGES", "50000"))
ROUND = 1000
PACKET_TYPES = {"0x00": "SPM", "0x04": "ODATA", "0x05": "RDATA", "0x08": "NAK", "0x0a": "NCF"}


def numbered(numbers: range, length: int = 1024) -> list[str]:
    return [str(number).ljust(length, ".") for number in numbers]


def test_three_lossy_hosts_get_everything_for_little_more_than_one(site: Site) -> None:
    network, subscribers, traffic = site.hosts.network, [], []
    for nodes in (NODES[:1], NODES[1:]):
        network.heal()
        subscribers += [site.subscriber(node) for node in nodes]
        network.drop([ONE_IN_TWENTY])
        before = site.bytes_sent()
        for first in range(0, MESSAGES, ROUND):
            bodies = numbered(range(first, first + ROUND))
            site.publish(bodies)
            for subscriber in subscribers:
                assert take(subscriber, ROUND) == bodies
        traffic.append(site.bytes_sent() - before)
        print(f"\n{len(subscribers)} receiving: {traffic[-1]:,} bytes for {MESSAGES:,} messages")
        # The bridge floods all three hosts, whoever listens.
        assert network.dropped() > 0.04 * len(NODES) * MESSAGES
    print(f"Three cost {traffic[1] / traffic[0]:.3f} times as much as one")
    assert traffic[0] > 1024 * MESSAGES
    assert traffic[1] < 1.25 * traffic[0]


def test_openpgm_reads_and_repairs_and_tshark_decodes_both_ends(site: Site, tmp_path: Path) -> None:
    program, capture = tmp_path / "openpgm", tmp_path / "capture"
    flags = run("pkg-config", "--cflags", "--libs", "openpgm-5.3").split()
    source = Path(__file__).with_name("openpgm_receiver.c")
    run("cc", "-Wall", "-Werror", "-o", str(program), str(source), *flags)
    site.alter(ttl="3", priority="-4")
    site.hosts.start(CLIENTS, "dumpcap", "-q", "-i", "hub", "-f", "udp", "-w", capture)
    wait_until(lambda: capture.exists() and capture.stat().st_size, "the capture to begin")
    receiver = site.hosts.start(1, program, f"{host(1)};{GROUP}", str(PORT), tmp_path / "read")
    assert next_line(receiver) == "joined"
    # It begins at the first packet that it hears.
    site.publish(["first"])
    assert next_line(receiver) == "message"
    # Until an SPM has told it where to send NAKs, it takes any gap for a loss.
    eventually(lambda: site.status()["counts"].get("packets"), 1)
    with_data = site.status()["counts"]["bytes"]
    wait_until(lambda: site.status()["counts"]["bytes"] > with_data, "an SPM")
    site.hosts.network.drop([f"{DATAGRAMS} {ONE_IN_TWENTY}"])
    bodies = numbered(range(300), 100) + numbered(range(10), 20_000)
    site.publish(bodies)
    assert [next_line(receiver) for _ in bodies] == ["message"] * len(bodies)
    read = []
    for line in (tmp_path / "read").read_text().split():
        envelope, message = bytes.fromhex(line), Message()
        assert envelope[:12] == b"\x01\x00\x09prices.eu"
        message.decode(envelope[12:])
        read.append(message.body)
    assert read == ["first", *bodies]

    originals = 1 + 300 + 10 * 15
    fields = ["pgm.hdr.type", "pgm.hdr.cksum.status", "_ws.expert.message", "_ws.malformed"]
    fields += ["ip.src", "ip.ttl", "ip.dsfield.dscp", "pgm.opts.fragment.total_length"]

    def decoded() -> list[list[str]]:
        command = ["tshark", "-n", "-r", str(capture), "-d", f"udp.port=={PORT},pgm", "-Tfields"]
        # It complains of a last packet that is half written.
        done = subprocess.run([*command, *(f"-e{it}" for it in fields)], capture_output=True)
        rows = [line.split("\t") for line in done.stdout.decode().splitlines()]
        return rows if sum(row[0] == "0x04" for row in rows) == originals else []

    packets = wait_until(decoded, "all the data to be captured")
    kinds = Counter(PACKET_TYPES.get(packet[0], packet[0]) for packet in packets)
    print(f"\ntshark decoded {dict(kinds)}")
    assert set(kinds) >= set(PACKET_TYPES.values())
    ours = [packet for packet in packets if packet[4] == host(CLIENTS)]
    good_checksum, short_ttl = "1", '"Time To Live" only 3'
    # tshark gives a byte of the checksum under the same name, before the status.
    assert {(it[1].split(",")[-1], it[2].replace(short_ttl, ""), *it[3:7]) for it in ours} == {
        (good_checksum, "", "", host(CLIENTS), "3", "32")
    }
    assert sum(it[0] == "0x04" and it[7] != "" for it in ours) == 10 * 15


def test_maxrate_holds_the_sender_back(site: Site) -> None:
    site.alter(maxrate="256KiB")
    subscriber, bodies = site.subscriber(1), numbered(range(128))
    began = time.monotonic()
    site.publish(bodies)
    assert take(subscriber, len(bodies)) == bodies
    assert time.monotonic() - began > 0.5


def test_an_outage_is_repaired_within_the_window_and_reported_beyond_it(site: Site) -> None:
    site.alter(maxbytes="64KiB")
    told, closed = site.subscriber(1), site.subscriber(2, "--on-loss", "close")
    for sent, bodies in ((20, numbered(range(20))), (220, numbered(range(200)))):
        site.hosts.network.drop([DATAGRAMS])
        site.publish(bodies)
        eventually(lambda: site.status()["counts"].get("packets"), sent)
        site.hosts.network.heal()
        if len(bodies) == 20:
            assert take(told, 20) == take(closed, 20) == bodies
    count, words = loss(told)
    assert 100 < count < 200
    assert "MESSAGES_LOST" in words
    assert "no longer had them" in words
    assert take(told, 200 - count) == bodies[count:]
    with refused(65570, about="prices.eu"):
        closed.next()


def test_a_forgery_from_another_address_is_not_taken(site: Site) -> None:
    subscriber = site.subscriber(1)
    with site.hosts.inside(2):
        forger = site.hosts.cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    forger.settimeout(30)
    forger.bind(("", PORT))
    here = socket.inet_aton(host(2))
    forger.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP) + here)
    forger.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, here)
    # The sender's own host is no better, from another port.
    neighbour = site.hosts.cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    neighbour.bind((host(CLIENTS), 0))
    site.publish(["first"])
    while (packet := forger.recv(2000))[4] != 0x04:
        pass
    # Taking one from the trailing edge leaves the checksum good for the next sequence number.
    sequence, trail = struct.unpack("!II", packet[16:24])
    for each in (forger, neighbour):
        each.sendto(
            packet[:16] + struct.pack("!II", sequence + 1, trail - 1) + packet[24:], (GROUP, PORT)
        )
    site.publish(["second"])
    assert take(subscriber, 2) == ["first", "second"]


def test_two_channels_may_share_a_port_and_both_are_repaired(site: Site) -> None:
    site.create_channel("OTHER", f"233.252.0.2:{PORT}")
    site.admin("topic_create", name="news", attributes={"channel": "OTHER"})
    site.hosts.daemon(1, "--interface", "eth0")
    subscriber, bodies = subscribe(site.hosts.connect(1), ">"), numbered(range(300), 10)
    site.hosts.network.drop([f"{DATAGRAMS} {ONE_IN_TWENTY}"])
    for topic, channel in (("news", "OTHER"), ("prices.eu", "FEED")):
        site.publish(bodies, topic)
        assert take(subscriber, len(bodies)) == bodies
        wait_until(lambda it=channel: site.status(it)["counts"].get("repairs"), "a repair's count")
