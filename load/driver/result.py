"""What a load run found. Saved as result.json, which a later run reads as its baseline."""

from pathlib import Path

import msgspec
from msgspec import Struct

from acceptance.checker.verdict import Verdict, worst
from load.driver.histogram import Percentiles
from load.worker.plan import Plan
from simulator.core.errors import InputError
from simulator.core.findings import Finding
from simulator.core.handbooks import Kind
from simulator.core.history import Injected

FORMAT_VERSION = 1
_LARGEST_FILE = 20_000_000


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
    version: int = FORMAT_VERSION
    plan: Plan
    workers: int = 1
    sync: str = ""
    stack: str = ""
    versions: dict[str, str] = {}
    machine: str = ""
    sync_usage: Usage | None = None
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
    troubles: list[str] = []  # of the harness itself
    sync_lag_ms: SyncLag | None = None
    timeline: list[Slice] = []
    backlog: list[tuple[float, int]] = []
    faults: list[Injected] = []
    findings: list[Finding] = []
    checks: list[GateResult] = []

    @property
    def verdict(self) -> Verdict:
        return worst(check.verdict for check in self.checks)


class _Stamp(Struct):
    version: int


def read_result(path: Path) -> Result:
    """`path` is a result file, or the run's folder that holds it."""
    file = path / "result.json" if path.is_dir() else path
    if file.stat().st_size > _LARGEST_FILE:
        raise InputError("this is too large to be a result of `synclab load`", file)
    try:
        text = file.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Stamp).version
        if version != FORMAT_VERSION:
            raise InputError(f"this release reads {FORMAT_VERSION}, not {version}", file, field="version")
        return msgspec.json.decode(text, type=Result)
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text: use the result.json that the run wrote", file) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this is not a result of `synclab load`: {error}", file) from None
