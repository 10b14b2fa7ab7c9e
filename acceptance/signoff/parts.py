"""The parts of a sign-off, but for `load`, which the folder above adds."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from confluent_kafka import Consumer
from msgspec import structs

from acceptance.harness.criteria import CRITERIA
from acceptance.harness.running import Run, Subject, open_rigs
from acceptance.harness.suite import run_criteria
from acceptance.search.live import search_on
from acceptance.signoff import generated
from acceptance.signoff.observability import observe
from acceptance.signoff.requirements import Part
from acceptance.signoff.results import Case, SignOff
from acceptance.signoff.session import Session
from acceptance.signoff.settings import DOWNSTREAM, Wishes, bundled
from scenarios.script import Burst, Script
from simulator.core.actions import Fault, FaultName
from simulator.core.handbooks import OUT_TOPIC
from simulator.core.waiting import wait_for

# Each case, with the requirement that it is there for. Those of cases/ say so themselves.
_FLOWS = {
    **dict.fromkeys(("country-flow", "city-flow", "currency-flow", "language-flow"), "step-6"),
    **dict.fromkeys(("broken-messages", "codes-that-look-like-values"), "step-3"),
    **dict.fromkeys(("stale-event", "time-offsets", "guard-on-the-replica", "one-key-thrice"), "A1"),
    **dict.fromkeys(("city-before-country", "overtaken-while-waiting"), "A2"),
    **dict.fromkeys(("auto-restore", "archived-geography"), "A3"),
    **dict.fromkeys(("iso-conflict", "iso-swap"), "A4"),
    "geo-mismatch": "A5",
    "delete-gap": "A6",
    "region-flow": "step-7",
    "duplicate-message": "step-2",
    "contract-drift": "error-contract-version",
    "administrator-race": "error-admin-race",
    **dict.fromkeys(
        ("every-handbook-twice", "ties-below-a-microsecond", "second-wait", "second-restore"), ""
    ),
    **dict.fromkeys(("second-replay", "second-mismatch", "second-resync"), ""),
}
_DURABILITY = {
    **dict.fromkeys(("crash-with-marks", "crash-with-unsaved-messages", "crash-with-unsent-events"), ""),
    "slow-links": "",
    "soak-short": "step-8",
    "long-outages": "",
}
_OPTIONAL: dict[FaultName, str] = {"read-only-postgres": "read-only-database", "standby-postgres": "standby"}
# In memory, a server that does not answer is one that is stopped.
_ON_VIRTUAL: dict[FaultName, FaultName] = {
    "black-hole-postgres": "stop-postgres",
    "reach-postgres": "start-postgres",
    "black-hole-kafka": "stop-kafka",
    "reach-kafka": "start-kafka",
}

Runner = Callable[[Session, Wishes], None]


def _criteria(session: Session, _: Wishes) -> None:
    def count(criterion: str, run: Run) -> None:
        # `accept` passes a case that had nothing to check. A sign-off must not.
        unchecked = [each for each in run.findings if each.check == "not-checked" and each.severity == "note"]
        if run.checked_nothing:
            findings = [structs.replace(each, severity="inconclusive") for each in unchecked]
            run = replace(
                run, judgement=structs.replace(run.judgement, verdict="inconclusive", findings=findings)
            )
        session.count(run)

    session.runner.on_run = count
    run_criteria(session.runner, [each for each in CRITERIA if each != "AC9"])
    with _downstream(session):
        run_criteria(session.runner, ["AC9"])


@contextmanager
def _downstream(session: Session) -> Iterator[None]:
    if not session.target or session.target.settings.topics.downstream_groups != [DOWNSTREAM]:
        yield
        return
    with session.live_rig() as rig:
        topics, (group,) = rig.sync.topics, rig.target.downstream_groups
    with closing(Consumer(topics.settings | {"group.id": group})) as consumer:
        consumer.subscribe([rig.target.topic(name) for name in OUT_TOPIC.values()])
        wait_for(
            lambda: (consumer.poll(0), consumer.assignment())[1], "a downstream to join", rig.target.deadline
        )
        yield


def _flows(session: Session, _: Wishes) -> None:
    for script in (
        *(bundled(name, covers, session.seed) for name, covers in _FLOWS.items()),
        generated.every_letter(),
    ):
        session.run(script)
    for script in session.own:
        session.run(script, fresh=True)


def _durability(session: Session, _: Wishes) -> None:
    session.start_afresh()  # a sync that idles beside these would only take the processor
    start = session.target and session.target.settings.start
    asked = (name for fault, name in _OPTIONAL.items() if start and fault in start.optional_faults)
    for name, covers in (*((name, "error-infrastructure") for name in asked), *_DURABILITY.items()):
        script = bundled(name, covers, session.seed)
        session.run(script if session.target else _in_memory(script), fresh=True)
    if start or not session.target:  # too many records to leave on a shared environment
        session.run(bundled("large-import", "step-8", session.seed), fresh=True)


def _in_memory(script: Script) -> Script:
    def swap(step: object) -> object:
        if isinstance(step, Burst):
            return structs.replace(step, steps=tuple(map(swap, step.steps)))
        return (
            structs.replace(step, name=_ON_VIRTUAL.get(step.name, step.name))
            if isinstance(step, Fault)
            else step
        )

    return structs.replace(script, steps=tuple(map(swap, script.steps)))


def _concurrency(session: Session, _: Wishes) -> None:
    archive = session.target and session.target.settings.actions.get("archive")
    # A command takes so long to start that it seldom meets an event.
    session.run(generated.races_with_an_administrator(1 if archive and archive.command else 10))
    session.start_afresh()
    session.run(structs.replace(generated.races(), seed=session.seed), fresh=True)


def _search(session: Session, wishes: Wishes) -> None:
    for run in search_on(session.runner, session.target, session.seed, wishes.search_seconds):
        session.count(run)


PARTS: dict[Part, Runner] = {
    "criteria": _criteria,
    "flows": _flows,
    "observability": observe,
    "durability": _durability,
    "concurrency": _concurrency,
    "search": _search,
}


class _Failed(Exception):
    pass


def sign_off(
    subject: Subject,
    wishes: Wishes,
    parts: Mapping[Part, Runner],
    seed: int,
    *,
    logs: Path | None = None,
    fail_fast: bool = False,
    on_case: Callable[[Case], None] = lambda _: None,
) -> SignOff:
    result = SignOff(wishes.waivers)

    def keep(run: Run, tested: Counter[str]) -> None:
        result.cases.append(case := Case(next(reversed(result.seconds)), run, tested))
        on_case(case)
        if fail_fast and run.verdict == "fail":
            raise _Failed

    with open_rigs(subject, logs, target=wishes.target) as rigs, suppress(_Failed):
        session = Session(rigs, wishes.target, seed, wishes.scenarios, keep)
        for part, run_part in parts.items():
            began = result.seconds[part] = time.monotonic()
            try:
                run_part(session, wishes)
            finally:
                result.seconds[part] = time.monotonic() - began
            result.finished.add(part)
    return result
