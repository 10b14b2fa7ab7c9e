"""A sync that someone else runs, on servers of its own. Nothing is started, created or wiped here."""

import time
from contextlib import suppress

from simulator.core.actions import Fault, Unavailable
from simulator.core.errors import SetupError
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.faults.in_force import InForce
from simulator.live.sync import LiveSync
from simulator.target import ProbeError, Target

# A group is empty for a moment when its only member rejoins.
_ABSENT_SECONDS = 5
_QUIET_SECONDS = 1  # of no progress, before the group is looked at
_BALANCER_READS = 8  # of one address, for a load balancer to give another instance's page


class RunningSync(LiveSync):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._disturbed = False
        self._absent_since: float | None = None
        self._in_force = InForce()

    def attach(self) -> None:
        self.topics.find(self.topics.outgoing)  # a sync may create these when it first needs them
        if missing := self.topics.find(self.topics.incoming):
            raise SetupError(
                f"{self.target.name}'s broker has no topic {', '.join(missing)}; "
                f"name its own in [topics.incoming] of {self.target.file}"
            )
        try:
            wait_for(lambda: not self._absence(), "a member", _ABSENT_SECONDS)
        except MissedDeadline:
            raise SetupError(self._absence() or f"{self.target.name} keeps leaving its group") from None
        self.try_probes()
        self._check_pages()

    def _check_pages(self) -> None:
        """Two members may be two threads or two instances. Only their hosts, or a list in the file, can tell."""
        self.pages_lack, self.counters.fell = "", False
        if (metrics := self.target.settings.metrics) is None:
            return
        hosts = self.topics.hosts(self.target.group)
        advice = "make metrics.url a list with the page of each instance"
        if isinstance(metrics.url, str) and len(hosts) > 1:
            self.pages_lack = f"the group has {len(hosts)} members; {advice}, even if that is one"
        elif isinstance(metrics.url, list) and len(set(hosts)) > len(metrics.url):
            self.pages_lack = f"the group has members on {len(set(hosts))} hosts; {advice}"
        for _ in range(_BALANCER_READS if self.pages_lack else 0):
            self.metrics()

    def log_lack(self) -> str:
        hosts, metrics = self.topics.hosts(self.target.group), self.target.settings.metrics
        one_page = metrics and isinstance(metrics.url, list) and len(metrics.url) == 1
        if len(set(hosts) if one_page else hosts) < 2:
            return ""
        return f"the group has {len(hosts)} members; see that logs.command prints the log of each instance"

    def ports(self) -> list[int | None]:
        return [None]

    def inject(self, fault: Fault) -> None:
        cure, calls = fault.cure(), self.target.settings.faults
        if cure and fault.name in calls and cure.name not in calls:
            raise Unavailable(f"the target file has no faults.{cure.name} to undo faults.{fault.name}")
        if fault.name not in calls:
            raise Unavailable(f"the target file has no faults.{fault.name}")
        self._disturbed = True
        if cure:
            self._in_force.note(fault)  # a call that fails or is cut short may still have acted
        if not (reason := self.probes.fault(fault)):
            self._in_force.note(fault)
            return
        if self._in_force.ended_by(fault):
            raise SetupError(reason)  # to go on would be to blame the sync for the outage
        if cure:
            self._cure([cure])
        raise Unavailable(reason)

    def heal(self) -> None:
        """A run that is cut short must not leave someone else's sync or servers stopped. Raises SetupError."""
        self._cure(self._in_force.cures())

    def _cure(self, cures: list[Fault]) -> None:
        for cure in cures:
            self._in_force.note(cure)
        if failures := [reason for cure in cures if (reason := self.probes.fault(cure))]:
            left = f"{self.target.name} or its servers may be left stopped, so undo the fault by hand"
            raise SetupError(f"{'; '.join(failures)}. {left}")

    def trouble(self, stalled_seconds: float = 0) -> str:
        """After a fault it has the whole deadline to come back."""
        absence = self._absence() if stalled_seconds > _QUIET_SECONDS and not self._disturbed else ""
        now = time.monotonic()
        self._absent_since = (self._absent_since or now) if absence else None
        return absence if self._absent_since and now - self._absent_since > _ABSENT_SECONDS else ""

    def _absence(self) -> str:
        with suppress(ProbeError):  # a group that may not be described is left to the barriers
            if not self.topics.members(self.target.group):
                return f"{self.target.name} is not running: its group {self.target.group} has no member"
        return ""
