"""What a benchmark found."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

BATON = "Baton"
ON_POSTGRES = "Baton on PostgreSQL"
OVER_TLS = "Baton over TLS"
IN_A_CROWD = "Baton with 10,000 idle connections and queues"


@dataclass(frozen=True)
class Limits:
    sync_seconds: float
    bytes_per_second: float
    round_trip_seconds: float
    rates: dict[str, float]
    sync_p99_seconds: float | None = None


@dataclass(frozen=True)
class Latency:
    """In seconds, but for the fewest messages in one second."""

    p50: float
    p99: float
    p999: float
    worst: float
    slowest_second: int | None


@dataclass(frozen=True)
class Sample:
    """One timed window. `checked` counts the whole run's messages."""

    rate: float
    messages: int
    seconds: float
    checked: int
    overtakes: int
    stolen_share: float
    cpu_seconds: float
    client_cpu_seconds: float
    flushes: int | None
    latency: Latency | None = None


@dataclass
class Cell:
    """One scenario on one broker."""

    scenario: str
    broker: str
    note: str | None = None
    unsupported: str | None = None
    failure: str | None = None
    samples: list[Sample] = field(default_factory=list)

    @property
    def is_measured(self) -> bool:
        return bool(self.samples) and not self.failure

    @property
    def rate(self) -> float:
        return median(sample.rate for sample in self.samples)

    @property
    def cpu_seconds_per_million(self) -> float:
        return median(sample.cpu_seconds / sample.messages * 1e6 for sample in self.samples)

    @property
    def broker_share(self) -> float:
        return median(sample.cpu_seconds / sample.seconds for sample in self.samples)

    @property
    def client_share(self) -> float:
        return median(sample.client_cpu_seconds / sample.seconds for sample in self.samples)

    @property
    def flushes_per_message(self) -> float | None:
        shares = [s.flushes / s.messages for s in self.samples if s.flushes is not None]
        return median(shares) if shares else None


def mebibytes(size: float | None) -> str:
    return "" if size is None else f"{size / 2**20:,.1f} MiB"


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1000:,.0f} ms"


def fine_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms"


@dataclass
class Footprint:
    """One broker at one depth of a backlog scenario, or idle at depth 0."""

    scenario: str
    broker: str
    depth: int
    memory_bytes: int | None = None
    restarted_bytes: int | None = None
    peak_bytes: int | None = None
    disk_bytes: int | None = None
    fill_rate: float | None = None
    start_seconds: list[float] = field(default_factory=list)
    gave_up: str | None = None
    failure: str | None = None

    @property
    def is_measured(self) -> bool:
        return self.memory_bytes is not None

    @property
    def start(self) -> float:
        return median(self.start_seconds)

    def __str__(self) -> str:
        outcome = self.gave_up or f"{mebibytes(self.memory_bytes)}, {milliseconds(self.start)}"
        return f"{self.scenario} on {self.broker} at {self.depth:,}: {outcome}"


@dataclass
class Results:
    command: str
    method: str
    hardware: str
    versions: dict[str, str]
    limits: Limits
    cells: list[Cell]
    footprints: list[Footprint] = field(default_factory=list)
    # Row X. The first is plain B.
    strains: list[Cell] = field(default_factory=list)
    # Row L, and the messages a second that it puts.
    paced: list[Cell] = field(default_factory=list)
    pace: int | None = None

    @staticmethod
    def read_rates(path: Path) -> "Results":
        """What was saved there, without the rows that are not in `cells`."""
        saved = json.loads(path.read_text())
        try:
            cells = [
                Cell(**cell | {"samples": [Sample(**sample) for sample in cell["samples"]]})
                for cell in saved["cells"]
            ]
            setting = {name: saved[name] for name in ("command", "method", "hardware", "versions")}
            return Results(**setting, limits=Limits(**saved["limits"]), cells=cells)
        except (KeyError, TypeError) as error:
            raise ValueError(f"it is no results file of this benchmark: {error!r}") from None

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(cell.scenario for cell in self.cells))

    def cell(self, scenario: str, broker: str) -> Cell:
        return next(c for c in self.cells if (c.scenario, c.broker) == (scenario, broker))

    def measured(self, scenario: str) -> dict[str, Cell]:
        return {c.broker: c for c in self.cells if c.scenario == scenario and c.is_measured}
