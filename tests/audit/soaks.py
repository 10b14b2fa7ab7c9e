"""After a soak, an audit of a right sync names no record. Only `make audit-proofs` runs these."""

import pytest

from acceptance.audit.judge import judge, with_blind_spots
from acceptance.audit.running import read_running
from acceptance.audit.telling import production_finding
from acceptance.engine.running import Subject, target_of
from acceptance.mutants import VARIANTS
from scenarios import library
from scenarios.loading import load_scenario
from scenarios.runner import record
from simulator.live import LiveWorlds
from tests.audit.productions import audited, compacted, played, save


def assert_none_is_named(sync, audit):
    print(f"\n{sync or 'reference'}: {audit.sources.store.counts.total():,} read, {dict(audit.records)}")
    assert [production_finding(audit, it) for it in audit.differences if it.severity == "fail"] == []
    assert (audit.wrong, audit.verdict, audit.records["right"] > 1000) == ([], "pass", True)


@pytest.mark.parametrize("sync", [None, *(it.name for it in VARIANTS if not it.needs_servers)])
def test_on_virtual(tmp_path, sync):
    log, rows = played(sync, load_scenario(library.path("soak")))
    for view in (log, compacted(log)):
        assert_none_is_named(sync, audited(save(tmp_path, view, rows), lag=0))


@pytest.mark.servers
@pytest.mark.parametrize("sync", [None, *(it.name for it in VARIANTS if it.needs_servers)])
def test_on_real_servers(stack, tmp_path, sync):
    script = load_scenario(library.path("soak-short"))
    target = target_of(Subject("local", mutant=sync), quick_retries=True)
    with (
        LiveWorlds(stack, target, tmp_path) as worlds,
        worlds.rig(seed=script.seed, instances=script.instances, faults=script.faults) as rig,
    ):
        assert not any(round.seen.stuck for round in record(script, rig).rounds)
        with read_running(rig.target, 0, lambda *_: None) as sources:
            assert_none_is_named(sync, with_blind_spots(judge(sources, lambda _: True)))
