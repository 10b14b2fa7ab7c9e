"""Whether the outgoing topics are compacted, as step 7 asks. In any other, an unchanged record expires."""

from collections.abc import Iterator
from contextlib import suppress

from acceptance.engine.case import Case
from acceptance.engine.running import Run, without_traffic
from acceptance.setup.doctor.samples import sample_messages
from simulator.core.actions import Fault
from simulator.core.findings import Finding
from simulator.core.handbooks import OUT_TOPIC
from simulator.core.rig import Worlds
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live import LiveRig
from simulator.live.compaction import uncompacted
from simulator.target import ProbeError

_STEP = "step-7"
_MAKING_SECONDS = 3  # from joining its group. Most syncs rightly leave their topics to the platform


def play_compaction(case: Case, worlds: Worlds) -> Iterator[Run]:
    """A started sync may be left without its topics, so the case needs one of its own."""
    with case.rig(worlds) as rig:
        assert isinstance(rig, LiveRig)
        yield without_traffic(case.script, rig.setup, compaction_findings(rig))


def compaction_findings(rig: LiveRig) -> list[Finding]:
    stack, existing = rig.sync.stack, rig.sync.topics.partitions
    names = [name for name in map(rig.target.topic, OUT_TOPIC.values()) if name in existing]
    try:
        if stack and not stack.kafka.real:
            raise ProbeError("this broker keeps no settings; use --stack local")
        wrong = uncompacted(rig.sync.topics, names)
        if stack and not wrong:
            wrong = uncompacted(rig.sync.topics, made_by_the_sync(rig, names))
    except ProbeError as error:
        return [Finding("inconclusive", "not-checked", _STEP, f"compaction cannot be seen: {error}")]
    title = f"{len(wrong)} of the outgoing topics will lose the records that do not change"
    return [Finding("fail", "topic-not-compacted", _STEP, title, tuple(wrong))] if wrong else []


def made_by_the_sync(rig: LiveRig, names: list[str]) -> list[str]:
    """The harness made the topics, so it takes them away, and gives a newly started sync a record for each."""
    topics = rig.sync.topics
    for deletion in topics.admin.delete_topics(names, request_timeout=30).values():
        deletion.result()
    rig.sync.inject(Fault("restart"))
    rig.send(sample_messages())
    with suppress(MissedDeadline):
        wait_for(
            lambda: rig.sync.trouble() or any(topics.members(rig.target.group)), "it", rig.target.deadline
        )
        wait_for(lambda: not topics.find(names), "the sync to make its topics", _MAKING_SECONDS)
    absent = topics.find(names)
    return [name for name in names if name not in absent]
