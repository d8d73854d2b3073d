"""A run's results, in Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from soak.accounts import Account, Ledger, Rounds, Tally
from soak.levels import Level


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, int | float):
            return f"{value:,.0f}"
        return "" if value is None else str(value)

    lines = [f"| {' | '.join(map(cell, row))} |" for row in (head, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(head) - 1))
    return "\n".join(lines)


def counts(title: str, found: Mapping[str, int]) -> str:
    return table([title, "Count"], sorted(found.items()))


def messages(accounts: Sequence[Account]) -> str:
    def rows() -> Iterator[Sequence[object]]:
        for it in sorted(accounts, key=lambda it: it.name):
            if isinstance(it, Ledger):
                excused = (it.repeated if it.may_repeat else None, it.lost if it.may_lose else None)
                yield it.name, it.flow.confirmed, it.consumed, it.redelivered, *excused, stall(it)
            elif isinstance(it, Tally):
                yield it.name, it.flow.confirmed, it.floor, None, None, None, stall(it)

    head = ["Put", "Accounted for", "Redelivered", "Repeated", "Lost", "Longest stall"]
    note = (
        "A selector takes only a share of what is put. Repeats and losses are shown where "
        "Baton allows them around a fault; anywhere else, one fails the run."
    )
    return f"{table(['Messages', *head], rows())}\n\n{note}"


def stall(account: Account) -> str:
    return f"{account.longest_stall:.0f} s"


def chores(accounts: Sequence[Account]) -> str:
    rows = [(it.name, it.done, stall(it)) for it in accounts if isinstance(it, Rounds)]
    return table(["Chore or worker", "Rounds", "Longest gap"], sorted(rows))


def levels(found: Sequence[Level], *, are_judged: bool) -> str:
    head = ["Median", "First quarter", "Second", "Third", "Last", "Limit for the last"]
    rows = [(it.name, *it.medians(), it.limit()) for it in found]
    note = "" if are_judged else "\n\nThe run was too short for the levels to be judged."
    return table(head, rows) + note
