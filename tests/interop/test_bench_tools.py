"""The benchmark's own checks and verdicts, which must be able to fail."""

from xml.etree import ElementTree

import pytest

import chart
import latency
from crowd import Delivery, Link
from processes import BenchError
from results import Cell, Latency, Limits, Results, Sample
from tally import NUMBER, Tally

LIMITS = Limits(1e-4, 5e8, 2e-5, {}, sync_p99_seconds=0.001)


def cell(broker, rate, p99=0.0, flushes=1000):
    times = Latency(p99 / 2, p99, p99, p99, None)
    return Cell("B", broker, samples=[Sample(rate, rate, 1, rate, 0, 0, 1, 1, flushes, times)])


@pytest.mark.parametrize(
    ("rate", "ours", "theirs", "verdict"),
    [
        (1000, 0.009, 0.05, "holds"),
        (1000, 0.02, 0.05, "**missed**: 200%"),
        (1000, 0.002, 0.005, "holds"),
        (900, 0.001, 0.05, "**missed**: it did not keep up"),
    ],
)
def test_l_asks_for_a_fifth_of_the_peer_or_three_syncs(rate, ours, theirs, verdict):
    found = latency.goal(cell("Baton", rate, ours), cell("Peer", 1000, theirs), 1000, LIMITS)

    assert found[-1] == verdict


def test_bars_are_to_scale_with_the_fastest_first_and_an_unsynced_one_says_so():
    cells = [cell("Baton", 1000), cell("Peer", 4000, flushes=0)]

    drawing = ElementTree.fromstring(chart.svg(Results("", "", "", {}, LIMITS, cells)))

    _page, peer, baton = drawing.findall("{*}rect")
    assert baton.get("class") == "baton"
    assert float(peer.get("width")) == 4 * float(baton.get("width"))
    assert "4,000, unsynced" in drawing.itertext()


def test_a_repeated_misdirected_or_foreign_message_is_caught():
    tally, right, wrong = Tally(None, 16), Link(None, 0), Link(None, 1)
    tally.due.extend([1, 1])
    tally.addressees[1] = right

    def arrive(number, link=right, start=tally.plain):
        tally.check(Delivery(link, 0, start + NUMBER.pack(number)))

    arrive(0)
    for arguments, complaint in (
        ((0,), "too often"),
        ((1, wrong), "wrong consumer"),
        ((2,), "not sent"),
        ((1, right, bytes(8)), "altered"),
    ):
        with pytest.raises(BenchError, match=complaint):
            arrive(*arguments)
