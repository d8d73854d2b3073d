"""Row L: the time from put to receipt, at half the rate that the best peer reaches in B."""

from statistics import median

from goals import PACED, verdict_of
from results import BATON, Cell, Limits, Results, fine_milliseconds
from tables import table

SHARE_OF_PEERS_RATE = 0.5
SHARE_OF_PEERS_P99 = 1 / 5
SYNCS = 3
# Below this share of the pace, some messages that were due were never sent, and so never timed.
KEEPS_UP = 0.95


def times(cell: Cell, figure: str) -> list[float]:
    return [getattr(sample.latency, figure) for sample in cell.samples if sample.latency]


def keeps_up(cell: Cell, pace: int) -> bool:
    return bool(cell.is_measured and times(cell, "p99") and cell.rate >= KEEPS_UP * pace)


def row(cell: Cell, pace: int) -> list[str]:
    if not (cell.is_measured and (p99 := times(cell, "p99"))):
        return [cell.broker, f"not measured: {cell.failure or cell.unsupported}", "", "", "", ""]
    p50, middle, p999 = (
        fine_milliseconds(median(times(cell, it))) for it in ("p50", "p99", "p999")
    )
    spread = f"{middle} ({min(p99) * 1000:.2f} to {max(p99) * 1000:.2f})"
    rate = f"{cell.rate:,.0f}{'' if keeps_up(cell, pace) else ', behind the pace'}"
    return [cell.broker, rate, p50, spread, p999, fine_milliseconds(max(times(cell, "worst")))]


def goal(baton: Cell, peer: Cell, pace: int, limits: Limits) -> list[str]:
    floor = SYNCS * (limits.sync_p99_seconds or 0)
    text = (
        f"p99 at most a fifth of {peer.broker}'s, "
        f"or {SYNCS} times the sync's p99 ({fine_milliseconds(floor)}) if that is more"
    )
    if not (peer.is_measured and times(peer, "p99")):
        return [text, "", f"unknown: {peer.broker} was not measured"]
    most = max(SHARE_OF_PEERS_P99 * median(times(peer, "p99")), floor)
    if not keeps_up(baton, pace):
        return [text, fine_milliseconds(most), "**missed**: it did not keep up"]
    found = median(times(baton, "p99"))
    excess = "" if found <= most else f": {found / most:.0%}"
    return [text, fine_milliseconds(most), verdict_of(found <= most) + excess]


def section(results: Results) -> dict[str, str]:
    if results.pace is None:
        return {}
    cells = {cell.broker: cell for cell in results.paced}
    header = ["Broker", "Messages a second", "p50", "p99", "p99.9", "Worst"]
    tables = [table(header, [row(cell, results.pace) for cell in cells.values()])]
    if baton := cells.pop(BATON, None):
        goals = [goal(baton, peer, results.pace, results.limits) for peer in cells.values()]
        tables.append(table(["Goal", "At most", "Verdict"], goals))
    title = f"{PACED}: from put to receipt, at {results.pace:,} durable messages a second"
    return {title: "\n\n".join(tables)}
