"""The results as Markdown."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

import footprint_report
import latency
from goals import SCENARIOS, SHARES_OF_B, best_peer, judge, judge_postgres, skips_syncs, verdict_of
from results import BATON, ON_POSTGRES, Cell, Results
from tables import spread, table


def markdown(results: Results) -> str:
    sections = rate_sections(results) if results.cells else {}
    sections |= latency.section(results)
    if results.strains:
        sections["X: scenario B under strain"] = strains(results.strains)
    sections |= footprint_report.sections(results.footprints)
    sections["Setting"] = setting(results)
    return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items())


def rate_sections(results: Results) -> dict[str, str]:
    return {
        "Messages a second: median (lowest to highest)": by_broker(results, rate) + notes(results),
        f"{BATON}'s ratios": ratios(results),
        "Device flushes per message": by_broker(results, flushes),
        "Broker CPU seconds per million messages": by_broker(results, cpu),
        "The load generator's CPU time, as a share of one core": by_broker(results, client_share),
        "Goals": goals(results),
    }


def absence(cell: Cell) -> str:
    return "unsupported" if cell.unsupported else "failed"


def by_broker(results: Results, figure: Callable[[Cell], str]) -> str:
    rows = []
    for scenario in results.scenarios:
        cells = (results.cell(scenario, broker) for broker in results.versions)
        rows.append([scenario, *(figure(c) if c.is_measured else absence(c) for c in cells)])
    return table(["Scenario", *results.versions], rows)


def rate(cell: Cell) -> str:
    label = ", unsynced" if skips_syncs(cell) else ""
    return spread([sample.rate for sample in cell.samples]) + label


def flushes(cell: Cell) -> str:
    share = cell.flushes_per_message
    if share is None:
        return "not counted by this disk"
    return f"{share:.2f}" if share >= 0.1 else f"{share:.4f}"


def cpu(cell: Cell) -> str:
    return f"{cell.cpu_seconds_per_million:,.1f}"


def client_share(cell: Cell) -> str:
    return f"{cell.client_share:.0%}"


def notes(results: Results) -> str:
    lines = [f"- {name}: {SCENARIOS[name].description}." for name in results.scenarios]
    return "\n\n" + "\n".join(lines + remarks(results.cells))


def remarks(cells: list[Cell]) -> list[str]:
    lines, gaps = [], defaultdict(list)
    for cell in cells:
        subject = f"- {cell.broker}, {cell.scenario}"
        if cell.note:
            lines.append(f"{subject}: {cell.note}.")
        if overtakes := sum(sample.overtakes for sample in cell.samples):
            checked = sum(sample.checked for sample in cell.samples)
            lines.append(f"{subject}: {overtakes:,} of {checked:,} messages came out of order.")
        if cell.failure:
            lines.append(f"{subject}, failed: {cell.failure.rstrip('.')}.")
        elif cell.unsupported:
            gaps[cell.broker, cell.unsupported].append(cell.scenario)
        elif skips_syncs(cell):
            lines.append(f"{subject}: too few flushes to have synced before each confirm.")
    for (broker, reason), scenarios in gaps.items():
        lines.append(f"- {broker}, {', '.join(scenarios)}, unsupported: {reason}.")
    return lines


def ratios(results: Results) -> str:
    peers = [broker for broker in results.versions if broker != BATON]
    rows = []
    for scenario in results.scenarios:
        baton = results.measured(scenario).get(BATON)
        if baton is None:
            rows.append([scenario, *["not measured"] * (len(peers) + 3)])
            continue
        cells = (results.cell(scenario, peer) for peer in peers)
        best, limit = best_peer(results, scenario), results.limits.rates.get(scenario)
        rows.append(
            [
                scenario,
                *(f"{baton.rate / c.rate:.2f}x" if c.is_measured else absence(c) for c in cells),
                f"{baton.rate / best.rate:.2f}x {best.broker}" if best else "none",
                f"{limit:,.0f}/s" if limit else "none",
                f"{baton.rate / limit:.0%}" if limit else "",
            ]
        )
    against = [f"To {peer}" for peer in peers]
    return table(["Scenario", *against, "To the best peer", "Physical limit", "Share"], rows)


def goals(results: Results) -> str:
    rows = [
        [name, stage, str(goal), *judge(results, name, goal)]
        for name in results.scenarios
        for stage, stage_goals in (
            ("First step", SCENARIOS[name].first_step),
            ("Target", SCENARIOS[name].target),
        )
        for goal in stage_goals
    ]
    if ON_POSTGRES in results.measured("B"):
        rows.append(["B", ON_POSTGRES, *judge_postgres(results)])
    return table(["Scenario", "Stage", "Goal", "Messages a second", "Verdict"], rows)


def strains(cells: list[Cell]) -> str:
    plain, rows = cells[0], []
    for cell in cells:
        if not cell.is_measured:
            rows.append([cell.broker, f"failed: {cell.failure}", *[""] * 5])
            continue
        row, goal = (
            [cell.broker, rate(cell), flushes(cell), cpu(cell)],
            SHARES_OF_B.get(cell.broker),
        )
        if goal and plain.is_measured:
            share = cell.rate / plain.rate
            holds = share >= goal and not skips_syncs(cell)
            rows.append([*row, f"{share:.0%}", f"{goal:.0%}", verdict_of(holds)])
        else:
            rows.append([*row, "", "", ""])
    costs = ["Flushes per message", "CPU seconds per million"]
    return table(["", "Messages a second", *costs, "Share of B", "Goal", "Verdict"], rows)


def setting(results: Results) -> str:
    limits, cells = results.limits, results.cells + results.paced + results.strains
    stolen = [sample.stolen_share for cell in cells for sample in cell.samples]
    theft = (
        f"The host took {median(stolen):.0%} of the processors' time in the median window, "
        f"and {max(stolen):.0%} in the worst"
        if stolen
        else None
    )
    lines = [
        f"Command: `{results.command}`",
        results.method,
        results.hardware,
        theft,
        f"{limits.sync_seconds * 1e6:.0f} µs to write and sync 4 KiB, "
        f"{limits.bytes_per_second / 1e6:.0f} MB/s of synced writes, "
        f"{limits.round_trip_seconds * 1e6:.0f} µs for a loopback round trip",
        *(f"{name} {version}" for name, version in results.versions.items()),
    ]
    return "\n".join(f"- {line}" for line in lines if line)
