"""R1 to R4, R8 and R10: what is applied, skipped and published."""

import json

import pytest
from msgspec import structs

from acceptance.checker.inputs import read_event
from simulator.core.handbooks import INVALID_EVENT, ISO_CONFLICT, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from tests.acceptance.histories import CRASH, KAFKA_ALONE, Tape, acted, checkpoint, payload_of, row_of, time


@pytest.fixture
def tape():
    return Tape()


def read(kind="country", key=b"a", envelope=None, **payload):
    body = {"MessageId": "m", "CreatedAt": time(1), "Payload": {"Id": "a", "Name": "A", **payload}}
    return read_event(kind, Message("", key, json.dumps(body | (envelope or {})).encode()))


def test_codes_and_names_are_normalised():
    assert read(Name=" Norge ", Alpha2=" no", Alpha3="", Numeric=8).values == ("Norge", "NO", None, "008")
    assert read("language", Alpha3="NAN").values == ("A", None, "nan")
    assert read("currency", Name="x" * 199 + " y", Code="nok").values == ("x" * 199, "NOK", None, None)
    assert read(Id=7, key=None, Alpha2="NO").id == "7"
    assert not read(Alpha2="NO", Unknown="\ud800").problem


@pytest.mark.parametrize(
    ("changes", "named", "binding"),
    [
        ({"Name": None}, "Name", True),
        ({"Alpha2": ""}, "Alpha2", True),
        ({"envelope": {"CreatedAt": None}}, "CreatedAt", True),
        ({"envelope": {"Payload": []}}, "Payload", True),
        ({"envelope": {"CreatedAt": "0001-01-01T00:00:00"}}, "year 1", False),
        ({"envelope": {"CreatedAt": 5}}, "CreatedAt", False),
        ({"envelope": {"MessageId": "00000000-0000-0000-0000-000000000000"}}, "MessageId", False),
        ({"Name": "Pe\0ru"}, "Name", False),
        ({"Name": "\ud800"}, "Name", False),
        ({"Alpha2": "N0"}, "Alpha2", False),
        ({"Numeric": True}, "Numeric", False),
        ({"Numeric": 1000}, "Numeric", False),
        ({"key": b"b"}, "key", False),
    ],
)
def test_an_invalid_message_names_its_field(changes, named, binding):
    event = read(**{"Alpha2": "NO", **changes})
    assert named in event.problem
    assert event.incomplete == binding


def test_a_right_sync_passes_and_every_input_has_its_outcome(tape):
    first = tape.apply(tape.country("no", "Norway", 10))
    tape.apply(tape.country("no", "Norge", 20, ContractVersion=3))
    tape.round(tape.country("no", "Old", 20))
    tape.round(tape.country("no", "Changed", 30, mid=json.loads(first.value)["MessageId"]))
    tombstone = tape.raw(SOURCE_TOPIC["country"], b"no", None)
    tape.round(tombstone, out=[tape.letter(tombstone, INVALID_EVENT)])
    tape.round(tape.raw("talent.microservices.handbook.contacts.v2", b"x", b"{}"))
    tape.passes()
    judgement = tape.judge()
    outcomes = ["created", "updated", "skipped-stale", "skipped-duplicate", "dead-lettered", "ignored"]
    assert [judged.outcome for judged in judgement.judged_inputs] == outcomes
    assert judgement.replica["country"]["no"]["Name"] == "Norge"


def test_a_rollback_explains_itself(tape):
    tape.apply(tape.country("no", "Norge", 20))
    tape.apply(tape.country("no", "Norway", 10))
    assert tape.judge().findings[0].lines("AC2")[:4] == [
        "AC2 failed: an older event rolled country no back (rule R4)",
        '  10:00:20  countries[0]@0  Name "Norge"    applied',
        '  10:00:10  countries[0]@1  Name "Norway"   applied, should be skipped-stale',
        '  Name: expected "Norge", found "Norway"',
    ]


def test_a_tie_is_stale(tape):
    tape.apply(tape.country("no", "Norge", 20))
    tape.apply(tape.country("no", "Norway", 20))
    tape.fails("stale-applied", "R4")


def test_a_rollback_of_the_replica_alone(tape):
    tape.apply(tape.country("no", "Norge", 20))
    older = tape.country("no", "Norway", 10)
    tape.round(older, rows=[row_of(tape.out(older))])
    tape.fails("stale-applied", "R4")


def test_only_an_overwrite_may_lower_last_event_at(tape):
    sound = tape.apply(tape.country("no", "Norway", 10))
    tape.apply(tape.country("no", "Frozen", 10**9))
    tape.round(acted("overwrite", "country", "no"), out=[tape.out(sound)])
    tape.apply(tape.country("no", "Norge", 20))
    tape.passes()
    tape.rounds[2].done.clear()
    assert tape.judge().verdict == "fail"


@pytest.mark.parametrize("blind", [None, KAFKA_ALONE])
@pytest.mark.parametrize(
    ("mid", "expected"), [(None, ("stale-published", "R4")), ("m", ("duplicate-published", "R2"))]
)
def test_a_skipped_message_publishes_nothing(blind, mid, expected):
    tape = Tape(blind)
    first = tape.apply(tape.country("no", "Norge", 20, mid="m"))
    tape.round(tape.country("no", "Norway", 10, mid=mid), out=[tape.out(first)])
    tape.fails(*expected)


@pytest.mark.parametrize(("days", "verdict"), [(0, "fail"), (7.1, "pass")])
def test_a_message_id_applies_once_until_its_mark_expires(tape, days, verdict):
    tape.apply(tape.country("no", "Norway", 10, mid="m"))
    tape.round(seconds=days * 86_400)
    tape.apply(tape.country("no", "Norge", 20, mid="m"))
    assert tape.judge(strict=True).verdict == verdict
    assert tape.found() == ({("duplicate-applied", "R2")} if verdict == "fail" else set())


def test_marks_are_kept_apart_by_type(tape):
    tape.apply(tape.country("no", "Norway", 10, mid="m"))
    tape.round(tape.city("oslo", 10, mid="m"))
    tape.fails("taken-for-duplicate", "R2")


def test_a_stale_message_is_marked_by_a_ruling(tape):
    tape.apply(tape.country("no", "Norway", 10))
    tape.round(tape.country("no", "Old", 5, mid="m"))
    tape.apply(tape.country("no", "New", 20, mid="m"))
    tape.differs_on_a_ruling("duplicate-applied")


def test_a_newer_message_must_apply(tape):
    tape.apply(tape.country("no", "Norway", 10))
    tape.round(tape.country("no", "Norge", 20))
    tape.fails("fresh-skipped", "R4")
    assert tape.judge().judged_inputs[-1].outcome == "lost"


def test_a_message_lost_in_a_crash(tape):
    tape.apply(tape.country("no", "Norway", 10))
    tape.round(tape.country("se", "Sweden", 20), CRASH)
    tape.fails("lost", "R10")


@pytest.mark.parametrize(("partition", "verdict"), [(0, "fail"), (1, "pass")])
def test_a_burst_may_skip_a_version_only_across_partitions(tape, partition, verdict):
    older, newer = tape.country("no", "Norway", 10), tape.country("no", "Norge", 20, partition=partition)
    tape.round(older, newer, out=[tape.out(newer)])
    judgement = tape.judge()
    assert judgement.verdict == verdict
    assert judgement.judged_inputs[0].outcome == ("superseded" if verdict == "pass" else "lost")


def test_a_partition_is_processed_in_order(tape):
    newer, older = tape.country("no", "Norge", 20), tape.country("no", "Norway", 10)
    tape.round(newer, older, out=[tape.out(older), tape.out(newer)])
    tape.fails("out-of-turn", "R4")


def test_a_relay_that_reorders(tape):
    older, newer = tape.country("no", "Norway", 10), tape.country("no", "Norge", 20)
    tape.round(older, newer, out=[tape.out(newer), tape.out(older)], rows=[row_of(tape.out(newer))])
    tape.fails("published-out-of-order", "R10")


def test_repeats_are_harmless_unless_one_is_last(tape):
    older, newer = tape.country("no", "Norway", 10), tape.country("no", "Norge", 20)
    first, second = tape.out(older), tape.out(newer)
    tape.round(older, newer, CRASH, out=[first, second, first, second])
    tape.passes()
    tape.rounds[0].seen.published.pop()
    tape.fails("last-event-old", "R10")


def test_a_repeat_under_a_new_message_id_is_not_blamed_on_a_stale_message_in_its_burst(tape):
    newer, stale = tape.country("no", "Norge", 20), tape.country("no", "Norway", 10)
    tape.round(newer, stale, out=[tape.out(newer), tape.out(newer)])
    tape.differs_on_a_ruling("stale-published")


def test_one_message_id_on_two_states_is_a_ruling(tape):
    tape.apply(tape.country("no", "Norway", 10))
    (first,) = tape.rounds[-1].seen.published
    newer = tape.country("no", "Norge", 20)
    second = tape.out(newer)
    body = json.loads(second.value) | {"MessageId": json.loads(first.value)["MessageId"]}
    tape.round(newer, out=[structs.replace(second, value=json.dumps(body).encode())])
    tape.differs_on_a_ruling("message-id-reused")


def test_refusing_a_time_far_in_the_future_is_a_ruling(tape):
    tape.blind = {}
    sound = tape.country("no", "Norway", 10)
    tape.apply(sound, checkpoints=[checkpoint(sound)])
    future = tape.country("no", "Frozen", 10**9)
    tape.round(future, out=[tape.letter(future, INVALID_EVENT)])
    tape.differs_on_a_ruling("future-rejected")


def test_a_repeat_under_a_new_message_id_is_a_ruling(tape):
    message = tape.country("no", "Norway", 10)
    tape.round(message, CRASH, out=[tape.out(message), tape.out(message)])
    tape.differs_on_a_ruling("repeat-renamed")


def test_the_replica_and_the_events_commit_together():
    stored, published, deleted = Tape(), Tape(), Tape()
    message = stored.country("no", "Norway", 10)
    stored.round(message, CRASH, rows=[row_of(stored.out(message))])
    stored.fails("stored-not-published", "R10")
    published.apply(message, rows=[])
    published.fails("published-not-stored", "R10")
    deleted.apply(message)
    deleted.round(rows=[("country", "no", None)])
    deleted.fails("row-deleted", "R12")


@pytest.mark.parametrize(
    ("changes", "check", "rule"),
    [
        ({"Alpha2": "no"}, "code-not-cased", "R3"),
        ({"Alpha3": "NOR"}, "null-not-applied", "R8"),
        ({"Name": "Other"}, "wrong-field", "R8"),
        ({"LastEventAt": time(3610)}, "time-zone", "R3"),
        ({"LastEventAt": time(17)}, "wrong-last-event-at", "R8"),
        ({"omit": ["IsArchived"]}, "is-archived-missing", "R8"),
        ({"IsArchived": True}, "archived-by-sync", "R12"),
        ({"Name": "Other", "LastEventAt": time(17)}, "uncaused-change", "R8"),
    ],
)
def test_an_event_is_the_normalised_message(tape, changes, check, rule):
    message = tape.country("no", "Norway", 10, code="no")
    tape.round(message, out=[tape.out(message, **{"Alpha2": "NO", **changes})])
    tape.fails(check, rule)


def test_events_are_keyed_snapshots_on_one_partition():
    keyed, moved, tombstone, garbage = Tape(), Tape(), Tape(), Tape()
    first, second = keyed.country("no", "Norway", 10), keyed.country("no", "Norge", 20)
    keyed.round(first, out=[structs.replace(keyed.out(first), key=b"NO")])
    keyed.fails("wrong-key", "R10")
    moved.round(first, second, out=[moved.out(first), moved.out(second, partition=1)])
    moved.fails("key-changed-partition", "R10")
    tombstone.apply(first, tombstone.raw(OUT_TOPIC["country"], b"no", None))
    tombstone.fails("tombstone", "R12")
    garbage.round(first, out=[garbage.raw(OUT_TOPIC["country"], b"no", b"\xff[")], rows=[])
    garbage.fails("not-a-snapshot", "R8")


@pytest.mark.parametrize(
    ("name", "changes", "check"),
    [
        ("Norway", {"omit": ["Alpha3"]}, "nulls-omitted"),
        ("x" * 300, {"Name": "x" * 255}, "name-cut-elsewhere"),
        ("x" * 199 + " y", {"Name": "x" * 199 + " "}, "normalised-otherwise"),
        (" Norway", {}, "normalised-otherwise"),
    ],
)
def test_other_choices_on_rulings_are_notes(tape, name, changes, check):
    message = tape.country("no", name, 10)
    tape.round(message, out=[tape.out(message, **changes)])
    tape.differs_on_a_ruling(check)


def test_a_very_long_name_must_be_cut(tape):
    tape.apply(tape.country("no", "x" * 2000, 10))
    tape.fails("name-not-cut", "R3")


def test_microsecond_timestamps_are_a_ruling(tape):
    first = tape.country("no", "Czech Republic", 0.5550001)
    tape.round(first, out=[tape.out(first, LastEventAt=time(0.555))])
    tape.round(tape.country("no", "Czechia", 0.5550008))
    tape.differs_on_a_ruling("time-rounded")
    assert tape.judge().judged_inputs[-1].outcome == "superseded"


def test_an_invalid_message_may_be_dropped_or_applied_only_by_a_ruling():
    dropped, applied, nameless = Tape(), Tape(), Tape()
    dropped.apply(dropped.country("no", "Norway", 10))
    dropped.round(dropped.raw(SOURCE_TOPIC["country"], b"x", b"not json"))
    dropped.differs_on_a_ruling("invalid-dropped")
    applied.apply(applied.country("no", "Norway", 10, code="N0"))
    applied.differs_on_a_ruling("invalid-applied")
    nameless.apply(nameless.country("no", None, 10))
    nameless.fails("invalid-applied", "R3")


def test_checkpoints_follow_the_last_message():
    def tape_with(stale=None, clash=None):
        tape = Tape({})
        first = tape.country("no", "Norway", 10)
        tape.apply(first, checkpoints=[checkpoint(first)])
        older = tape.country("no", "Old", 5)
        tape.round(older, checkpoints=[checkpoint(older, at=10)] if stale is None else stale(older))
        rival = tape.country("xx", "Rival", 20, code="NO")
        found = [checkpoint(rival, "Conflict")] if clash is None else clash(rival)
        tape.round(rival, out=[tape.letter(rival, ISO_CONFLICT)], checkpoints=found)
        return tape

    tape_with().passes()
    tape_with(stale=lambda older: []).fails("checkpoint-liveness", "R4")
    tape_with(stale=lambda older: [checkpoint(older)]).differs_on_a_ruling("checkpoint-time")
    tape_with(clash=lambda rival: [checkpoint(rival)]).fails("checkpoint-status", "R6")
    tape_with(clash=lambda rival: []).fails("checkpoint-missing", "R6")


def test_a_rebalance_may_deliver_a_rejected_message_again_with_no_fault():
    tape = Tape({})
    first = tape.country("no", "Norway", 1)
    tape.apply(first, checkpoints=[checkpoint(first)])
    clash, newer = tape.country("se", "Sweden", 5, code="NO"), tape.country("se", "Sweden", 9)
    outputs = [tape.letter(clash, ISO_CONFLICT), tape.out(newer)]
    tape.round(clash, newer, out=outputs, checkpoints=[checkpoint(clash, at=9)])
    tape.passes()


def test_with_kafka_alone_outputs_may_trail_and_be_owed():
    tape = Tape(KAFKA_ALONE)
    first, second = tape.country("no", "Norway", 10), tape.country("no", "Norge", 20)
    tape.round(first)
    tape.round(second)
    tape.round(tape.country("no", "Old", 5), out=[tape.out(first)])
    assert (tape.judge().verdict, tape.judge().owed) == ("fail", True)
    tape.round(out=[last := tape.out(second)])
    tape.passes()
    assert tape.judge().replica["country"] == {"no": payload_of(last)}


def test_a_silent_or_stuck_sync_never_passes(tape):
    tape.round(tape.raw(SOURCE_TOPIC["country"], b"x", b"not json"))
    assert tape.found(severity="inconclusive") == {("no-sign-of-life", "R10")}
    tape.round(tape.country("no", "Norway", 10), stuck="offsets were not committed")
    tape.fails("stuck", "R10")
    assert "offsets were not committed" in tape.judge().findings[0].title


def test_many_failures_of_one_kind_give_a_short_verdict(tape):
    tape.apply(tape.country("no", "Norway", 0))
    tape.round(*(tape.city(f"city-{number}", 1) for number in range(500)))
    judgement = tape.judge()
    assert len(judgement.findings) == 3
    assert judgement.findings[-1].title.endswith("(and 497 more like it)")
    assert sum(judged.outcome == "lost" for judged in judgement.judged_inputs) == 500


def test_a_newer_contract_is_not_dropped(tape):
    tape.apply(tape.country("no", "Norway", 10))
    tape.round(tape.country("se", "Sweden", 10, ContractVersion=3))
    tape.fails("dropped-for-contract", "R1")


def test_a_row_that_no_message_gave(tape):
    message = tape.country("no", "Norway", 10)
    tape.apply(message, rows=[row_of(tape.out(message, Name="Norge"))])
    tape.fails("replica-differs", "R10")


def test_a_sync_that_shows_itself_done_is_done(tape):
    tape.round(message := tape.country("no", "Norway", 10))
    tape.round(out=[tape.out(message)])
    tape.fails("applied-late", "R10")
