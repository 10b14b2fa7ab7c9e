"""Whether the topics that a sync makes outlive a broker. Only on a cluster does one replica differ from the default."""

from collections.abc import Iterator

from acceptance.engine.case import Case
from acceptance.engine.running import Run, play_and_judge, with_findings
from acceptance.signoff.compaction import made_by_the_sync
from simulator.core.findings import Finding
from simulator.core.rig import Worlds
from simulator.live import LiveRig
from simulator.target import ProbeError

_REQUIREMENT = "error-infrastructure"
_ADVICE = "Leave the replication factor to the broker, by giving -1."


def play_with_replicas(case: Case, worlds: Worlds) -> Iterator[Run]:
    """A cluster is dear, so this uses the one that a scenario is done with."""
    with case.rig(worlds) as rig:
        assert isinstance(rig, LiveRig)
        run = play_and_judge(case.script, rig)
        yield with_findings(run, replica_findings(rig))


def replica_findings(rig: LiveRig) -> list[Finding]:
    topics, stack = rig.sync.topics, rig.sync.stack
    if not stack or (brokers := stack.kafka.brokers) == 1:
        return []
    try:
        if not rig.stuck:  # or it may be stuck for the very topics that it made at its start
            made_by_the_sync(rig, topics.outgoing)
        replicas = topics.replicas()
    except ProbeError as error:
        return [Finding("inconclusive", "not-checked", _REQUIREMENT, f"replicas cannot be seen: {error}")]
    few = [f"{name} has {count} of {brokers} replicas" for name, count in replicas.items() if count < brokers]
    title = f"the sync made {len(few)} topics that one lost broker would stop"
    return [Finding("fail", "topic-not-replicated", _REQUIREMENT, title, (*few, _ADVICE))] if few else []
