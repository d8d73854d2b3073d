"""Scenarios F and G as Markdown."""

from collections.abc import Sequence

from goals import BACKLOGS, IDLE, ceilings
from results import Footprint, mebibytes, milliseconds
from tables import table


def sections(rows: Sequence[Footprint]) -> dict[str, str]:
    deep = [row for row in rows if row.scenario != IDLE]
    idle = [row for row in rows if row.scenario == IDLE]
    found = {}
    if deep:
        found["Deep backlogs"] = backlogs(deep) + notes(deep)
    if idle:
        lines = [[row.broker, mebibytes(row.memory_bytes), starts(row)] for row in idle]
        found["G: idle"] = table(["Broker", "Memory", "Start"], lines) + notes(idle)
    if lines := [list(ceiling) for ceiling in ceilings(rows)]:
        header = ["Scenario", "Messages", "Goal", "At most", "Measured", "Verdict"]
        found["Goals for memory and starts"] = table(header, lines)
    return found


def starts(row: Footprint) -> str:
    if not row.is_measured:
        return "failed" if row.failure else "not reached"
    least, most = milliseconds(min(row.start_seconds)), milliseconds(max(row.start_seconds))
    return f"{milliseconds(row.start)} ({least} to {most}, of {len(row.start_seconds)})"


def backlogs(rows: Sequence[Footprint]) -> str:
    header = ["Scenario", "Broker", "Messages", "Memory", "After a restart", "Peak while filling"]
    lines = [
        [
            *(row.scenario, row.broker, f"{row.depth:,}"),
            *map(mebibytes, (row.memory_bytes, row.restarted_bytes, row.peak_bytes)),
            *(starts(row), f"{row.fill_rate:,.0f}/s" if row.fill_rate else ""),
            mebibytes(row.disk_bytes),
        ]
        for row in rows
    ]
    return table([*header, "`kill -9` to first delivery", "Filled at", "Disk"], lines)


def notes(rows: Sequence[Footprint]) -> str:
    scenarios = dict.fromkeys(row.scenario for row in rows)
    lines = [f"- {name}: {BACKLOGS[name].description}." for name in scenarios if name != IDLE]
    for row in rows:
        subject = f"- {row.broker}, {row.scenario}" + (f" at {row.depth:,}" if row.depth else "")
        if row.failure:
            lines.append(f"{subject}, failed: {row.failure.rstrip('.')}.")
        elif row.gave_up:
            lines.append(f"{subject}, not reached: {row.gave_up}.")
    return "\n\n" + "\n".join(lines) if lines else ""
