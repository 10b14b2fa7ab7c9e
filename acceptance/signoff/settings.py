"""What a sign-off is asked for, read whole before any server starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from acceptance.engine.running import Subject, target_of
from acceptance.engine.selection import read_files
from acceptance.signoff.alerts import read_rules
from acceptance.signoff.promtool import AlertRules
from acceptance.signoff.requirements import REQUIREMENTS, USUAL_PARTS, Part
from scenarios import library
from scenarios.script import Script
from simulator.core.errors import InputError, UserError
from simulator.core.words import choose
from simulator.target import Target
from simulator.target.settings import SignOffSettings
from simulator.target.target import seconds


@dataclass(frozen=True)
class SignOffPlan:
    target: Target | None  # None on `virtual`
    asked: SignOffSettings = field(default_factory=SignOffSettings)
    scenarios: Sequence[tuple[Path, Script]] = ()  # the team's own
    # By a requirement's id, or a bundled scenario's name.
    waivers: dict[str, str] = field(default_factory=dict)
    rules: AlertRules | None = None
    parts: tuple[Part, ...] = USUAL_PARTS  # that make it whole

    @property
    def search_seconds(self) -> float:
        return seconds(self.asked.search)


def read_plan(
    subject: Subject, scenarios: Sequence[str], *, alerts: bool, quick_retries: bool = True
) -> SignOffPlan:
    target = target_of(subject, quick_retries=quick_retries)
    asked = target.settings.signoff if target else SignOffSettings()
    if target and not subject.target:
        asked = replace(asked, version=version("synclab"))
    names = [*(str(target.file.parent / target.fill(name)) for name in asked.scenarios if target), *scenarios]
    own = read_files(names, None) if names else []
    scripts = [(file, item) for file, item in own if isinstance(item, Script)]
    if len(scripts) < len(own):
        raise UserError("a sign-off runs scenarios, and a saved history is none")
    if target is None:
        return SignOffPlan(None, asked, scripts)
    ways = {"upgrade-rolling": "rolling", "rollback": "rollback"}
    unused = {
        id: f"upgrade.{key} is false" for id, key in ways.items() if not getattr(target.settings.upgrade, key)
    }
    rules, parts = read_rules(target) if alerts else None, get_args(Part) if target.old else USUAL_PARTS
    return SignOffPlan(target, asked, scripts, unused | read_waivers(target), rules, parts)


def read_waivers(target: Target) -> dict[str, str]:
    """The use case says nothing of a failover, so those cases may be left out by name."""
    names = [*REQUIREMENTS, *(file.stem for file in library.files_tagged("failover"))]
    try:
        return {
            choose(f"requirement {word!r}", word, names): why
            for word, why in target.settings.signoff.waive.items()
        }
    except ValueError as error:
        raise InputError(str(error), target.file, field="signoff.waive") from None
