"""What goes on beside the traffic: faults on time, and samples of the sync's backlog, usage and lag metric."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event

import psutil
from msgspec.structs import replace

from load.driver.faults import TimedFault
from load.driver.result import SyncLag, Usage
from simulator.core.history import Injected
from simulator.core.machine import Neighbours
from simulator.faults.in_force import InForce
from simulator.live import LiveRig
from simulator.target import ProbeError

_HISTOGRAM_PARTS = ("_count", "_sum", "_bucket")
_SAMPLES = 120


@dataclass
class Watch:
    """Times are seconds since the first event was due."""

    began: float  # by time.monotonic()
    backlog: list[tuple[float, int]] = field(default_factory=list)
    faults: list[Injected] = field(default_factory=list)
    faults_done: Event = field(default_factory=Event)
    no_more_faults: Event = field(default_factory=Event)  # and the lasting ones are healed
    usage: Usage | None = None
    others_share: float = 0

    def now(self) -> float:
        return time.monotonic() - self.began


class _Meter:
    def __init__(self, rig: LiveRig) -> None:
        self._sync, self._began = rig.sync, time.monotonic()
        self._cpu: dict[int, float] = {}  # each process's, when it was last seen
        self._peak = self._before = 0.0
        self.read()
        self._before = sum(self._cpu.values())

    def read(self) -> Usage | None:
        memory = 0
        for pid in self._sync.pids():
            with suppress(psutil.Error):  # a fault has ended it
                for process in (leader := psutil.Process(pid), *leader.children(recursive=True)):
                    self._cpu[process.pid] = sum(process.cpu_times()[:2])
                    memory += process.memory_info().rss
        self._peak, cpu = max(self._peak, memory), sum(self._cpu.values()) - self._before
        cores = cpu / (time.monotonic() - self._began)
        return Usage(round(cpu, 2), round(cores, 2), round(self._peak / 1e6, 1)) if self._cpu else None


@contextmanager
def watching(rig: LiveRig, began: float, duration: float, faults: Sequence[TimedFault]) -> Iterator[Watch]:
    """Faults that are not yet due when the block ends are left out, and lasting ones are healed."""
    watch, ended, meter, others = Watch(began), Event(), _Meter(rig), Neighbours()

    def sample() -> None:
        while not ended.wait(max(0.25, duration / _SAMPLES)):
            meter.read()
            if (backlog := rig.backlog()) is not None:
                watch.backlog.append((round(watch.now(), 3), backlog))

    def inject() -> None:
        in_force = InForce()
        for due, fault in faults:
            if watch.no_more_faults.wait(due - watch.now()) and not in_force.ended_by(fault):
                continue
            before = watch.now()
            injected = rig.inject(fault)
            # An outage lasts until its cure has worked.
            watch.faults.append(replace(injected, at=watch.now() if in_force.ended_by(fault) else before))
            in_force.note(fault)

    with ThreadPoolExecutor() as threads:
        sampling, injecting = threads.submit(sample), threads.submit(inject)
        injecting.add_done_callback(lambda _: watch.faults_done.set())
        try:
            yield watch
        finally:
            ended.set()
            watch.no_more_faults.set()
        sampling.result()
        watch.usage, watch.others_share = meter.read(), others.share()
        injecting.result()


def lag_metric(rig: LiveRig) -> Counter[str]:
    """The samples of the sync's lag histogram, summed over its instances, by what follows its name."""
    samples: Counter[str] = Counter()
    metric = rig.target.lag_metric
    for port in rig.ports if metric else ():
        with suppress(ProbeError):  # the checker says so where it matters
            for name, value in (rig.probes.exposed(port) or {}).items():
                if name.partition(" ")[0] in (metric + part for part in _HISTOGRAM_PARTS):
                    samples.update({name.removeprefix(metric): value})
    return samples


def sync_lag(before: Mapping[str, float], after: Mapping[str, float]) -> SyncLag | None:
    growth = {name: value - before.get(name, 0) for name, value in after.items()}
    count = growth.get("_count", 0)
    if count <= 0:
        return None
    buckets = sorted((float(name.partition("=")[2]), grown) for name, grown in growth.items() if "=" in name)

    def bound(share: float) -> float | None:
        fitting = (limit for limit, within in buckets if within >= share * count and limit < float("inf"))
        return next((limit * 1000 for limit in fitting), None)

    return SyncLag(round(count), growth.get("_sum", 0) / count * 1000, bound(0.5), bound(0.99))
