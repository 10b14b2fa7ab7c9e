"""What a load run found. Saved as result.json, which `compare` reads."""

from msgspec import Struct

from acceptance.checker.verdict import Verdict, worst
from acceptance.compare.saved import RESULT_VERSION
from load.driver.histogram import Percentiles
from load.worker.plan import Plan
from simulator.core.findings import Finding
from simulator.core.handbooks import Kind
from simulator.core.history import Injected


class Slice(Struct, frozen=True):
    """A stretch of the run. Rates are events a second; the lag is of the events due in it."""

    start: float
    scheduled: float
    sent: float
    arrived: float
    lag_ms: Percentiles


class SyncLag(Struct, frozen=True):
    """The sync's own lag metric. A percentile is the bound of its bucket, or None past the last one."""

    count: int
    mean: float
    p50: float | None
    p99: float | None


class Usage(Struct, frozen=True):
    """Of all the processes of a sync that synclab started, from the first event until it had caught up."""

    cpu_seconds: float
    mean_cores: float
    peak_rss_mb: float


class GateResult(Struct, frozen=True):
    name: str
    verdict: Verdict
    detail: str


class Result(Struct, kw_only=True):
    version: int = RESULT_VERSION
    plan: Plan
    workers: int = 1
    sync: str = ""
    stack: str = ""
    versions: dict[str, str] = {}
    machine: str = ""
    sync_usage: Usage | None = None
    others_share: float = 0  # of the machine, taken by programs that synclab did not start
    stopped_at: float | None = None  # by Ctrl-C, in seconds
    capacity: float | None = None  # of the search that this trial stands for
    scheduled: int
    sent: int  # and acknowledged by Kafka
    lost: int
    outcomes: dict[str, int] = {}  # they add up to `sent`
    lag_ms: Percentiles
    lag_ms_by_handbook: dict[Kind, Percentiles] = {}
    histograms: dict[Kind, str] = {}
    curve: list[tuple[float, float]] = []
    waited_for_country: int = 0
    untimed: int = 0  # applied, yet never seen by the observer
    generator_delay_ms: Percentiles = Percentiles()
    observer_delay_ms: Percentiles = Percentiles()
    making_seconds: float | None = None  # of the events, before the clock started: the slowest worker's
    troubles: list[str] = []  # of the harness itself
    sync_lag_ms: SyncLag | None = None
    timeline: list[Slice] = []
    backlog: list[tuple[float, int]] = []
    faults: list[Injected] = []
    fault_times: list[float] = []  # as asked for
    findings: list[Finding] = []
    checks: list[GateResult] = []

    @property
    def verdict(self) -> Verdict:
        return worst(check.verdict for check in self.checks)
