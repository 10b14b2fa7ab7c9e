"""Which lasting faults are unhealed, and what can be done meanwhile."""

from simulator.core.actions import FAULTS, HEALED_BY, HEALS, Action, Fault, FaultName, kind_of

_DATABASE_ONLY = ("archive", "restore", "resync-open", "reconcile")


class Outages:
    def __init__(self, instances: int) -> None:
        self._servers: set[FaultName] = set()
        self._instances: list[FaultName | None] = [None] * instances
        self.any = False  # whether the sync is excused from working

    @property
    def kafka_stopped(self) -> bool:
        return "stop-kafka" in self._servers

    def note(self, fault: Fault) -> None:
        """Follow a fault that was injected."""
        index = fault.instance % len(self._instances)
        ailment = self._instances[index]
        if kind_of(fault.name).hits != "instance":
            self._servers |= {fault.name} & HEALED_BY.keys()
            self._servers -= {HEALS.get(fault.name)}
        elif fault.name == "kill" or (fault.name in HEALED_BY and ailment is None):
            self._instances[index] = fault.name
        elif fault.name in ("crash", "restart") or (ailment and HEALED_BY[ailment] == fault.name):
            self._instances[index] = None
        elif fault.name == "add-instance":
            self._instances.append(None)
        elif fault.name == "remove-instance" and len(self._instances) > 1:
            self._instances.pop()
        lasting = [*self._servers, *filter(None, self._instances)]
        self.any = any(FAULTS[name].outage for name in lasting) or all(self._instances)

    def cures(self) -> list[Fault]:
        """Servers come first, since a sync may need them to start."""
        servers = [Fault(cure) for name, cure in HEALED_BY.items() if name in self._servers]
        return servers + [Fault(HEALED_BY[name], index) for index, name in enumerate(self._instances) if name]

    def block(self, action: Action) -> bool:
        """Whether the command could only hang or break now. A frozen instance may hold database locks."""
        database = any(FAULTS[name].hits == "postgres" for name in self._servers)
        frozen = "freeze" in self._instances or "hang" in self._instances
        return self.any and (database or frozen or action.name not in _DATABASE_ONLY)
