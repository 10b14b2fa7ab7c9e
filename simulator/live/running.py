"""A sync that someone else runs, on servers of its own. Nothing is started, created or wiped here."""

import time
from contextlib import suppress

from simulator.core.actions import Fault, Unavailable
from simulator.core.errors import SetupError
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live.sync import LiveSync
from simulator.target import ProbeError, Target

# A group is empty for a moment when its only member rejoins.
_ABSENT_SECONDS = 5
_QUIET_SECONDS = 1  # of no progress, before the group is looked at


class RunningSync(LiveSync):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._disturbed = False
        self._absent_since: float | None = None
        self._cures: list[Fault] = []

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

    def ports(self) -> list[int | None]:
        return [None]

    def inject(self, fault: Fault) -> None:
        cure, calls = fault.cure(), self.target.settings.faults
        if cure and fault.name in calls and cure.name not in calls:
            raise Unavailable(f"the target file has no faults.{cure.name} to undo faults.{fault.name}")
        if reason := self.probes.fault(fault):
            raise Unavailable(reason)
        self._disturbed = True
        self._cures = [due for due in self._cures if (due.name, due.instance) != (fault.name, fault.instance)]
        if cure:
            self._cures.append(cure)

    def heal(self) -> None:
        """A run that is cut short must not leave someone else's sync or servers stopped."""
        while self._cures:
            self.probes.fault(self._cures.pop())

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
