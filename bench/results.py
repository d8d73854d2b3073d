"""What a benchmark found."""

from dataclasses import dataclass, field
from statistics import median

BATON = "Baton"


@dataclass(frozen=True)
class Limits:
    sync_seconds: float
    bytes_per_second: float
    round_trip_seconds: float
    rates: dict[str, float]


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
    flushes: int | None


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
    def flushes_per_message(self) -> float | None:
        shares = [s.flushes / s.messages for s in self.samples if s.flushes is not None]
        return median(shares) if shares else None


@dataclass
class Results:
    command: str
    method: str
    hardware: str
    versions: dict[str, str]
    limits: Limits
    cells: list[Cell]

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(cell.scenario for cell in self.cells))

    def cell(self, scenario: str, broker: str) -> Cell:
        return next(c for c in self.cells if (c.scenario, c.broker) == (scenario, broker))

    def measured(self, scenario: str) -> dict[str, Cell]:
        return {c.broker: c for c in self.cells if c.scenario == scenario and c.is_measured}
