"""The judge against whole runs: no false alarm however little is seen, and no tampering goes unnoticed."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.engine.running import Subject
from acceptance.mutants import find
from acceptance.search.scripts import random_script
from acceptance.signoff.parts import cases_of, sign_off
from acceptance.signoff.settings import SignOffPlan
from scenarios.runner import record
from scenarios.script import Burst
from simulator.core.actions import Action
from simulator.core.handbooks import DEAD_LETTER_TOPIC, SOURCE_KIND
from simulator.core.messages import Message
from simulator.virtual import VirtualWorlds

VIEWS = ("replica", "checkpoints", "waiting", "outbox", "source-headers")


def hostile_history(seed, variant=None):
    other = variant and find(variant)
    worlds = VirtualWorlds(other.parts, other.name, strict=False) if other else VirtualWorlds()
    script, _ = random_script(seed)
    with worlds.rig(seed=seed, instances=script.instances) as rig:
        return record(replace(script, steps=with_overwrites(script.steps, Random(seed))), rig)


def with_overwrites(steps, random):
    """Now and then an operator overwrites the record that a message was about, even within a burst."""
    result = []
    for step in steps:
        result.append(Burst(with_overwrites(step.steps, random)) if isinstance(step, Burst) else step)
        if isinstance(step, Message) and step.key and step.topic in SOURCE_KIND and random.random() < 0.02:
            result.append(Action("overwrite", SOURCE_KIND[step.topic], step.key.decode()))
    return tuple(result)


def without(history, views, random):
    """As a target file that lacks these views would have recorded it."""
    rounds, late = [], []
    for round in history.rounds:
        for message in round.seen.published:
            bare = message.topic == DEAD_LETTER_TOPIC and "source-headers" in views
            late.append(replace(message, headers=error_code(message)) if bare else message)
        trailing = "outbox" in views and round is not history.rounds[-1]
        arrived = random.randint(0, len(late)) if trailing else len(late)
        seen = replace(
            round.seen,
            published=late[:arrived],
            flushed=not trailing,
            rows=[] if "replica" in views else round.seen.rows,
            checkpoints=[] if "checkpoints" in views else round.seen.checkpoints,
            waiting=[] if "waiting" in views else round.seen.waiting,
            waiting_changes=None if "waiting" in views else round.seen.waiting_changes,
        )
        late = late[arrived:]
        rounds.append(replace(round, seen=seen))
    setup = replace(
        history.setup, strict=False, blind={view: view for view in views if view != "source-headers"}
    )
    return replace(history, setup=setup, rounds=rounds)


def error_code(letter):
    return (("ErrorCode", letter.header("ErrorCode").encode()),)


def failures(history):
    return [finding for finding in judge(history).findings if finding.severity == "fail"]


@pytest.mark.parametrize(
    "variant", [None, "pauses-the-partition", "microsecond-timestamps", "redelivering-relay", "other-rulings"]
)
def test_a_right_sync_never_fails_whatever_is_hidden(variant):
    for seed in range(4):
        history, random = hostile_history(seed, variant), Random(seed)
        assert failures(history) == [], seed
        for views in VIEWS[:4], random.sample(VIEWS, 2), random.sample(VIEWS, 4):
            assert failures(without(history, views, random)) == [], (seed, views)


@pytest.mark.parametrize("variant", [None, "other-rulings"])
def test_no_expectation_of_a_sign_off_fails_whatever_is_hidden(variant):
    subject = Subject("virtual", mutant=variant)
    cases = [case for part in ("criteria", "flows") for case in cases_of(part, SignOffPlan(None), 1)]
    for run in sign_off(subject, SignOffPlan(None), cases).runs:
        for views in ("outbox",), VIEWS[:4], ("replica", "waiting", "source-headers"):
            assert failures(without(run.history, views, Random(1))) == [], (run.script.name, views)


def test_nearly_any_missing_output_is_noticed():
    """The rest are races, in which the message may as well have been skipped."""
    verdicts = Counter()
    for seed in range(6):
        history, random = hostile_history(seed), Random(seed)
        outputs = [message for round in history.rounds for message in round.seen.published]
        for gone in random.sample(outputs, 15):
            rounds = [
                replace(
                    round,
                    seen=replace(
                        round.seen,
                        published=[
                            message
                            for message in round.seen.published
                            if (message.topic, message.value) != (gone.topic, gone.value)
                        ],
                    ),
                )
                for round in history.rounds
            ]
            verdicts[judge(replace(history, rounds=rounds)).verdict] += 1
    assert verdicts["fail"] >= 0.97 * verdicts.total(), verdicts
