"""What a sign-off is asked for, read whole before any server starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from acceptance.harness.running import Subject, target_of
from acceptance.harness.selection import read_selection
from acceptance.signoff.alerts import read_rules
from acceptance.signoff.promtool import AlertRules
from acceptance.signoff.requirements import REQUIREMENTS
from scenarios import library
from scenarios.loading import load_scenario
from scenarios.script import Script
from simulator.core.errors import InputError, UserError
from simulator.core.words import choose
from simulator.target import Target
from simulator.target.settings import SignOff
from simulator.target.target import seconds

_CASES = Path(__file__).with_name("cases")
# The reference comes with no downstream, so a sign-off gives it one, whose group AC9 can look at.
DOWNSTREAM = "{prefix}chessboard"


@dataclass(frozen=True)
class Wishes:
    target: Target | None  # None on `virtual`
    asked: SignOff = field(default_factory=SignOff)
    scenarios: Sequence[Script] = ()
    waivers: dict[str, str] = field(default_factory=dict)
    rules: AlertRules | None = None

    @property
    def search_seconds(self) -> float:
        return seconds(self.asked.search)


def read_wishes(subject: Subject, scenarios: Sequence[str], *, alerts: bool) -> Wishes:
    target = target_of(subject, quick_retries=True)
    if target and not subject.target:
        target = _as_reference(target)
    asked = target.settings.signoff if target else SignOff()
    names = [*(str(target.file.parent / target.fill(name)) for name in asked.scenarios if target), *scenarios]
    own = read_selection(names, None) if names else []
    if not all(isinstance(script, Script) for script in own):
        raise UserError("a sign-off runs scenarios, and a saved history is none")
    scripts = [script for script in own if isinstance(script, Script)]
    if target is None:
        return Wishes(None, asked, scripts)
    return Wishes(target, asked, scripts, _waivers(target), read_rules(target) if alerts else None)


def _as_reference(target: Target) -> Target:
    settings = target.settings
    topics = replace(settings.topics, downstream_groups=[DOWNSTREAM])
    asked = replace(settings.signoff, version=version("synclab"))
    return Target(target.file, replace(settings, topics=topics, signoff=asked))


def _waivers(target: Target) -> dict[str, str]:
    try:
        return {
            choose(f"requirement {word!r}", word, REQUIREMENTS): why
            for word, why in target.settings.signoff.waive.items()
        }
    except ValueError as error:
        raise InputError(str(error), target.file, field="signoff.waive") from None


def bundled(name: str, covers: str, seed: int) -> Script:
    script = load_scenario(library.path(name) or _CASES / f"{name}.yaml", seed)
    return replace(script, covers=(covers,)) if covers else script
