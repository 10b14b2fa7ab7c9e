"""The rig's barriers and faults, on the reference."""

import json
from itertools import count

import pytest

from simulator.core.actions import Action, Fault
from simulator.core.handbooks import CONTACTS_TOPIC, DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND
from simulator.live import LiveWorlds, open_live_worlds
from simulator.live.counters import Counters
from simulator.talent import event
from simulator.target import TargetLimit, reference_target

pytestmark = pytest.mark.servers
message_numbers = count()


def said(kind, second, **payload):
    return event(kind, payload, f"m{next(message_numbers)}", ORIGIN_TICKS + second * TICKS_PER_SECOND)


def norway(second, name="Norway"):
    return said("country", second, Id="no", Name=name, Alpha2="NO")


def names(messages):
    return [json.loads(message.value)["Payload"]["Name"] for message in messages]


def settled(rig, *messages, drain=False):
    rig.send(messages)
    seen = rig.settle(drain=drain)
    assert not seen.stuck
    return seen


def inject(rig, *faults):
    for name in faults:
        assert not rig.inject(Fault(name)).unavailable


def test_each_look_gives_only_what_changed(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as rig:
        first = settled(rig, norway(10))
        assert names(first.published) == ["Norway"]
        assert [(kind, id, row["Alpha2"]) for kind, id, row in first.rows] == [("country", "no", "NO")]
        assert first.flushed
        stale = settled(rig, norway(5))
        assert (stale.published, stale.rows, stale.metrics["stale_events"]) == ([], [], 1)
        assert [id for _, id, _ in stale.checkpoints] == ["no"]
        assert rig.act(Action("archive", "country", "no")).result == "done"
        assert settled(rig).rows[0][2]["IsArchived"] is True
        assert len(rig.read_log(OUT_TOPIC["country"], {})) == 2
        assert (rig.backlog(), rig.fence()) == (0, None)


def test_runs_that_share_a_sync_do_not_meet(live_worlds):
    for _ in range(2):
        with live_worlds.rig(seed=0, fresh=False) as rig:
            seen = settled(rig, norway(10), norway(5))
            assert (names(seen.published), seen.metrics["stale_events"]) == (["Norway"], 1)
            assert seen.rows[0][2]["Alpha2"] == "NO"


def test_a_waiting_city_counts_as_settled(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as rig:
        seen = settled(rig, said("city", 1, Id="oslo", Name="Oslo", CountryId="no"))
        assert (seen.waiting, seen.consumed, seen.published) == (["oslo"], True, [])
        seen = settled(rig, norway(1))
        assert (seen.waiting, sorted(names(seen.published))) == ([], ["Norway", "Oslo"])


def test_a_capture_keeps_its_order_null_keys_and_timestamps(live_worlds):
    topic, long_ago = SOURCE_TOPIC["country"], 1_000_000_000_000
    captured = [Message(topic, None, norway(n, f"N{n}").value, (), 11, -1, long_ago + n) for n in range(3)]
    others = [Message(CONTACTS_TOPIC, b"k", b"{}"), Message("other", None, None), Message(topic, b"x", None)]
    with live_worlds.rig(seed=0, fresh=False) as rig:
        sent = rig.send(captured + others)
        assert [(one.partition, one.timestamp) for one in sent[:3]] == [(2, long_ago + n) for n in range(3)]
        published = settled(rig).published
        assert names(one for one in published if one.topic == OUT_TOPIC["country"]) == ["N0", "N1", "N2"]
        assert [one.key for one in published if one.topic == DEAD_LETTER_TOPIC] == [b"x"]


def test_compaction_leaves_one_event_a_key_and_adds_none(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as rig:
        settled(rig, *(norway(n, f"N{n}") for n in range(5)))
        assert len(rig.read_log(OUT_TOPIC["country"], {})) == 5
        inject(rig, "compact")
        assert names(rig.read_log(OUT_TOPIC["country"], {})) == ["N4"]
        assert names(settled(rig, norway(9)).published) == ["Norway"]


def test_process_faults_hit_real_processes_and_metrics_survive_them(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as rig:
        settled(rig, norway(10), norway(5))
        (before,) = rig.sync.pids()
        inject(rig, "thaw", "start", "remove-instance")
        assert rig.sync.pids() == [before]
        inject(rig, "freeze")
        rig.send([norway(6)])
        rig.pass_time(0.2)
        assert rig.backlog() == 1
        inject(rig, "thaw", "cut-connections")
        assert settled(rig).metrics["stale_events"] == 2
        inject(rig, "restart")
        assert rig.sync.pids() not in ([], [before])
        assert settled(rig, norway(7)).metrics["stale_events"] == 3


def test_servers_stop_and_start_under_two_instances(stack, tmp_path):
    with (
        LiveWorlds(stack, reference_target(), tmp_path) as worlds,
        worlds.rig(seed=0, instances=2, faults=[Fault("stop-kafka")]) as rig,
    ):
        postgres = rig.sync.stack.postgres
        inject(rig, "stop-postgres", "crash")
        assert not postgres.answers()
        rig.send([norway(1)])
        inject(rig, "stop-kafka")
        assert rig.backlog() is None
        inject(rig, "start-postgres", "start-kafka")
        assert set(names(settled(rig, norway(2, "Norge")).published)) == {"Norway", "Norge"}
        assert len(rig.sync.pids()) == 2


def test_the_reference_runs_on_embedded_up_to_its_limit():
    with open_live_worlds("embedded", reference_target()) as worlds, worlds.rig(seed=0) as rig:
        assert rig.target.topic(CONTACTS_TOPIC) == CONTACTS_TOPIC
        assert names(settled(rig, norway(1)).published) == ["Norway"]
        assert "cannot cause compact" in rig.inject(Fault("compact")).unavailable
        assert "use --stack local" in rig.inject(Fault("stop-kafka")).unavailable
        with pytest.raises(TargetLimit, match="5 MiB"):
            rig.send([Message(CONTACTS_TOPIC, b"key", bytes(900_000))] * 7)


def test_counters_add_up_over_instances_and_restarts():
    counters = Counters()
    for instance, value in ((1, 5), (2, 1), (1, 7), (1, 2)):
        counters.note(instance, [{"dlq": value}])
    counters.restart(2)
    counters.note(2, [{"dlq": 4}])
    assert counters.totals() == {"dlq": 7 + 2 + 1 + 4}
