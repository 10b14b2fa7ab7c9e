"""Which lasting faults are unhealed, and what can be done meanwhile."""

from simulator.core.actions import FAULTS, HEALED_BY, Action, Fault, FaultName

_SERVER_FAULTS = [name for name in HEALED_BY if FAULTS[name].hits != "instance"]
_DATABASE_ONLY = ("archive", "restore", "resync-open", "reconcile")


class Outages:
    def __init__(self, instances: int) -> None:
        self._servers: set[FaultName] = set()
        self._instances: list[FaultName | None] = [None] * instances
        self.any = False

    @property
    def kafka_stopped(self) -> bool:
        return "stop-kafka" in self._servers

    def note(self, fault: Fault) -> None:
        """Follow a fault that was injected."""
        index = fault.instance % len(self._instances)
        ailment = self._instances[index]
        if fault.name in _SERVER_FAULTS:
            self._servers.add(fault.name)
        elif fault.name == "kill" or (fault.name == "freeze" and ailment is None):
            self._instances[index] = fault.name
        elif fault.name in ("crash", "restart") or (ailment and HEALED_BY[ailment] == fault.name):
            self._instances[index] = None
        elif fault.name == "add-instance":
            self._instances.append(None)
        elif fault.name == "remove-instance" and len(self._instances) > 1:
            self._instances.pop()
        else:
            self._servers = {name for name in self._servers if HEALED_BY[name] != fault.name}
        self.any = bool(self._servers) or any(self._instances)

    def cures(self) -> list[Fault]:
        """Servers come first, since a sync may need them to start."""
        servers = [Fault(HEALED_BY[name]) for name in _SERVER_FAULTS if name in self._servers]
        return servers + [Fault(HEALED_BY[name], index) for index, name in enumerate(self._instances) if name]

    def block(self, action: Action) -> bool:
        """Whether the command could only hang or break now. A frozen instance may hold database locks."""
        if any(FAULTS[name].hits == "postgres" for name in self._servers) or "freeze" in self._instances:
            return True
        return self.any and action.name not in _DATABASE_ONLY
