"""What the doctor finds, and what that leaves of each criterion."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from acceptance.setup.doctor.agreement import Agreement
from simulator.core.errors import UserError
from simulator.target import Target

# "unset": the file leaves it out. "untried": it is set, but trying it would write, or there is no sample.
State = Literal["ok", "wrong", "unset", "untried"]

# The settings without which `synclab accept` cannot pass a criterion, though it may still fail it.
_NEEDS = {
    "AC1": ("sql.checkpoints", "metrics.names.contract_mismatch"),
    "AC2": ("sql.checkpoints", "metrics.names.stale_events"),
    "AC3": ("sql.checkpoints",),
    "AC4": ("sql.checkpoints", "metrics.names.retries"),
    "AC5": (),
    "AC6": ("sql.checkpoints", "metrics.names.auto_restores", "actions.archive"),
    "AC7": ("sql.checkpoints", "metrics.names.dlq", "actions.archive"),
    "AC8": ("actions.resync-open", "actions.resync-close", "actions.reconcile"),
    "AC9": ("sql.replica", "topics.downstream_groups"),
}
_SPARE = ("actions.", "faults.", "metrics.names.", "metrics.rules", "logs", "compaction")


class SettingCheck(Struct, frozen=True):
    setting: str
    state: State
    detail: str


class CriterionReadiness(Struct, frozen=True):
    id: str
    judged: bool
    needs: list[str]  # settings to give or to put right


class Untried(Exception):
    """A trial found nothing to try the setting on."""


class Checks:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.found: list[SettingCheck] = []
        self.agreement = Agreement(target.contract.step, target.contract.handbooks)

    def add(self, setting: str, state: State, detail: str) -> None:
        self.found.append(SettingCheck(setting, state, self.target.redact(detail)))

    def attempt(self, setting: str, trial: Callable[[], str]) -> bool:
        try:
            self.add(setting, "ok", trial())
        except Untried as reason:
            self.add(setting, "untried", str(reason))
        except UserError as error:
            self.add(setting, "wrong", str(error).removeprefix(f"{setting}: "))
            return False
        return True

    def is_ok(self, setting: str) -> bool:
        return any(check.setting == setting and check.state == "ok" for check in self.found)

    def outlook(self) -> list[CriterionReadiness]:
        """A wrong action or counter spoils only the criteria that use it. Anything else stops them all."""
        wrong = [check.setting for check in self.found if check.state == "wrong"]
        fatal = [setting for setting in wrong if not setting.startswith(_SPARE)]
        lacking = {check.setting for check in self.found if check.state in ("unset", "wrong")}
        if self.target.waiver("AC9"):
            lacking.discard("topics.downstream_groups")
        outlook = []
        for criterion, settings in _NEEDS.items():
            if "metrics.url" in lacking:
                settings = tuple("metrics.url" if each.startswith("metrics.") else each for each in settings)
            needs = list(dict.fromkeys(fatal + [setting for setting in settings if setting in lacking]))
            outlook.append(CriterionReadiness(criterion, not needs, needs))
        return outlook
