"""Which lasting faults have begun and are not yet cured."""

from simulator.core.actions import Fault
from simulator.faults.kinds import FAULTS, HEALED_BY, HEALS, FaultName, kind_of


class InForce:
    """Told how many instances there are, it knows that each suffers one fault at a time, and a new process none.

    Untold, it assumes nothing: a fault lasts until its own cure comes, with the same number of an instance.
    """

    def __init__(self, instances: int = 0) -> None:
        self.instances = instances
        self.faults: set[Fault] = set()
        self.outage = False  # whether the sync is excused from working

    def __contains__(self, name: FaultName) -> bool:
        return any(fault.name == name for fault in self.faults)

    def on_servers(self) -> list[FaultName]:
        return [fault.name for fault in self.faults if FAULTS[fault.name].hits_server]

    def ended_by(self, cure: Fault) -> bool:
        return cure.name in HEALS and self._begun(cure) in self.faults

    def note(self, fault: Fault) -> None:
        """Follow a fault or a cure that was injected."""
        begun, ailing = self._begun(fault), False
        if self.instances and kind_of(fault.name).hits == "instance":
            if fault.name in ("kill", "crash", "restart"):
                self.faults -= self._on_instance(begun.instance)
            elif fault.name == "add-instance":
                self.instances += 1
            elif fault.name == "remove-instance" and self.instances > 1:
                self.instances -= 1
                self.faults -= self._on_instance(self.instances)
            ailing = bool(self._on_instance(begun.instance))
        if fault.name in ("upgrade", "rollback"):
            self.faults = {it for it in self.faults if FAULTS[it.name].hits != "instance"}
        elif self.instances:
            self.instances += {"add-new-build": 1, "remove-old-build": -1}.get(fault.name, 0)
        if fault.name in HEALS:
            self.faults.discard(begun)
        elif fault.name in HEALED_BY and not ailing:
            self.faults.add(begun)
        all_ail = 0 < self.instances == len(self.faults) - len(self.on_servers())
        self.outage = all_ail or any(FAULTS[each.name].outage for each in self.faults)

    def cures(self) -> list[Fault]:
        """Servers come first, since a sync may need them to start."""
        due = sorted(
            self.faults,
            key=lambda it: (not FAULTS[it.name].hits_server, it.instance, [*FAULTS].index(it.name)),
        )
        return [Fault(HEALED_BY[fault.name], fault.instance) for fault in due]

    def _begun(self, fault: Fault) -> Fault:
        """The fault itself, or the one that it cures, as it is kept here."""
        number = fault.instance
        if self.instances:
            number = number % self.instances if kind_of(fault.name).hits == "instance" else 0
        return Fault(HEALS.get(fault.name, fault.name), number)

    def _on_instance(self, number: int) -> set[Fault]:
        return {it for it in self.faults if it.instance == number and FAULTS[it.name].hits == "instance"}
