"""R5 to R7, R9, R12 and R13: records that depend on one another, and a scenario's expectations."""

import pytest
from msgspec import structs

from simulator.core.actions import Fault
from simulator.core.expectations import (
    ExpectAction,
    ExpectCandidates,
    ExpectMetric,
    ExpectNoTalentReaders,
    ExpectRecord,
    ExpectSubscriber,
)
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT
from simulator.core.history import Injected, Subscriber
from tests.acceptance.histories import CRASH, KAFKA_ALONE, Tape, acted, payload_of, row_of, time


@pytest.fixture
def tape():
    """Norway and Sweden exist."""
    tape = Tape()
    tape.norway = tape.apply(tape.country("no", "Norway", 1))
    tape.apply(tape.country("se", "Sweden", 1))
    return tape


def archive(tape, message, kind="country", id="no"):
    tape.round(acted("archive", kind, id), out=[tape.out(message, IsArchived=True)])


def test_a_city_waits_and_is_released_by_its_country(tape):
    city = tape.city("turku", 5, "fi")
    tape.round(city, waiting=["turku"], expect=[ExpectRecord("city", "turku", "waiting", exists=False)])
    tape.apply(
        tape.country("fi", "Finland", 1), tape.out(city), expect=[ExpectRecord("city", "turku", "created")]
    )
    tape.passes()


def test_release_by_a_later_retry_is_a_ruling(tape):
    city = tape.city("turku", 5, "fi")
    tape.round(city, waiting=["turku"])
    tape.apply(
        tape.country("fi", "Finland", 1), waiting=["turku"], expect=[ExpectRecord("city", "turku", "created")]
    )
    tape.round(out=[tape.out(city)], seconds=2)
    tape.differs_on_a_ruling("released-late")


def test_retrying_in_the_order_of_arrival_is_a_ruling(tape):
    tape.round(tape.city("turku", 5, "fi"), waiting=["turku"])
    tape.round(later := tape.city("turku", 6, "fi"), waiting=["turku"])
    tape.apply(tape.country("fi", "Finland", 1), tape.out(later))
    tape.differs_on_a_ruling("retried-out-of-order")


def test_a_paused_partition_owes_nothing_until_it_moves(tape):
    early, behind = tape.city("turku", 5, "fi"), tape.city("oslo", 5)
    tape.round(early, behind, waiting=["turku"], consumed=False)
    tape.apply(tape.country("fi", "Finland", 1), tape.out(early), tape.out(behind))
    assert (tape.found(), tape.found(severity="note")) == (set(), {("partition-paused", "R5")})


def test_a_command_that_breaks_with_no_fault_is_inconclusive(tape):
    tape.round(acted("archive", "country", "no", "error", detail="exit 127"), expect=[ExpectAction("done")])
    assert (tape.judge().verdict, tape.judge().findings[0].title[-8:]) == ("inconclusive", "exit 127")


def test_a_city_needs_its_country(tape):
    tape.apply(tape.city("turku", 5, "fi"))
    tape.fails("orphan-applied", "R5")


@pytest.mark.parametrize(("seconds", "found"), [(0, {("gave-up-early", "R5")}), (35, set())])
def test_a_city_is_dead_lettered_only_after_its_retries(tape, seconds, found):
    city = tape.city("turku", 5, "fi")
    tape.round(city, out=[tape.letter(city, COUNTRY_NOT_FOUND)], seconds=seconds)
    assert tape.found() == found


@pytest.mark.parametrize(
    ("country_at", "letter_at", "round_seconds", "starved"),
    [(1, 40, 39, True), (37, 40, 3, False), (1, 40, 1, False), (1, 2, 39, False)],
    ids=["starved", "at the budget's edge", "the sync's clock is ahead", "offsets are committed late"],
)
def test_a_country_that_lay_unread_for_most_of_the_wait_is_starved(
    tape, country_at, letter_at, round_seconds, starved
):
    city = structs.replace(tape.city("turku", 5, "fi"), timestamp=0)
    tape.round(city, waiting=["turku"], seconds=country_at)
    country = structs.replace(tape.country("fi", "Finland", 1), timestamp=country_at * 1000)
    letter = tape.letter(city, COUNTRY_NOT_FOUND, timestamp=letter_at * 1000)
    tape.round(country, out=[letter, tape.out(country)], seconds=round_seconds)
    tape.retry_seconds = (0, 60)  # a target file that does not say
    assert tape.found() == ({("country-existed", "R5")} if starved else set())


@pytest.mark.parametrize(("country_first", "verdict"), [(True, "inconclusive"), (False, "fail")])
def test_retries_too_short_for_the_scenario_to_keep_up_are_no_failure(tape, country_first, verdict):
    tape.stack, tape.retry_seconds = "local", (0, 2)
    city, country = tape.city("turku", 5, "fi"), tape.country("fi", "Finland", 1)
    tape.round(city, out=[tape.letter(city, COUNTRY_NOT_FOUND)], seconds=1, drained=not country_first)
    tape.apply(country)
    tape.round(drained=True, expect=[ExpectRecord("city", "turku", outcome="created")])
    assert tape.judge().verdict == verdict


def test_keeping_only_the_newest_waiting_version_is_a_ruling(tape):
    older, newer = tape.city("turku", 5, "fi"), tape.city("turku", 6, "fi")
    tape.round(older, waiting=["turku"])
    tape.round(newer, waiting=["turku"])
    tape.round(out=[tape.letter(newer, COUNTRY_NOT_FOUND)], seconds=35, drained=True)
    tape.differs_on_a_ruling("no-dead-letter")
    tape.rounds[-1].seen.published[:] = [tape.letter(older, COUNTRY_NOT_FOUND)]
    tape.fails("no-dead-letter", "R5")


@pytest.mark.parametrize(("seconds", "found"), [(5, {("country-existed", "R5")}), (33, set())])
def test_a_country_must_be_heeded_unless_it_comes_at_the_edge(tape, seconds, found):
    city = tape.city("turku", 5, "fi")
    tape.round(city, waiting=["turku"], seconds=seconds)
    tape.apply(tape.country("fi", "Finland", 1), waiting=["turku"])
    tape.round(out=[tape.letter(city, COUNTRY_NOT_FOUND)], seconds=30)
    assert tape.found() == found


def test_a_city_neither_waits_for_ever_nor_vanishes(tape):
    tape.round(city := tape.city("turku", 5, "fi"), waiting=["turku"])
    tape.fails("no-dead-letter", "R5")
    tape.round(waiting=["turku"], seconds=600)
    tape.round(out=[tape.letter(city, COUNTRY_NOT_FOUND)])
    tape.fails("waited-too-long", "R5")


def test_an_iso_clash_is_a_conflict(tape):
    tape.apply(tape.country("xx", "Rival", 5, code="NO"))
    tape.fails("code-shared", "R6")


def test_a_conflict_leaves_the_replica_alone(tape):
    rival = tape.country("xx", "Rival", 5, code="NO")
    tape.round(rival, out=[tape.letter(rival, ISO_CONFLICT)], rows=[row_of(tape.out(rival))])
    tape.fails("rejected-applied", "R6")


def test_an_archived_record_holds_no_code(tape):
    archive(tape, tape.norway)
    rival = tape.country("xx", "Rival", 5, code="NO")
    tape.round(rival, out=[tape.letter(rival, ISO_CONFLICT)])
    tape.fails("baseless-conflict", "R6")


@pytest.mark.parametrize("rejected", [False, True])
@pytest.mark.parametrize("partition", [0, 1])
def test_a_code_freed_in_the_same_burst_is_a_race_only_across_partitions(tape, partition, rejected):
    move = tape.country("no", "Norway", 5, code="NN")
    rival = tape.country("xx", "Rival", 5, code="NO", partition=partition)
    tape.round(
        move, rival, out=[tape.out(move), tape.letter(rival, ISO_CONFLICT) if rejected else tape.out(rival)]
    )
    assert tape.judge(strict=True).verdict == ("fail" if rejected and partition == 0 else "pass")


def test_a_rejected_message_may_be_delivered_again_and_apply(tape):
    rival, move = tape.country("xx", "Rival", 5, code="NO"), tape.country("no", "Norway", 5, code="NN")
    tape.round(rival, move, CRASH, out=[tape.letter(rival, ISO_CONFLICT), tape.out(move), tape.out(rival)])
    tape.passes()


@pytest.mark.parametrize("reread", [False, True])
def test_a_rejected_message_is_not_marked(tape, reread):
    rival = tape.country("xx", "Rival", 5, code="NO", mid="again")
    tape.round(rival, out=[tape.letter(rival, ISO_CONFLICT)])
    archive(tape, tape.norway)
    again = acted("resync-reread") if reread else tape.country("xx", "Rival", 5, code="NO", mid="again")
    tape.round(again, out=[tape.out(rival)])
    tape.passes()
    tape.rounds.pop()
    tape.round(again)
    tape.fails("taken-for-duplicate", "R2")


@pytest.mark.parametrize(
    ("envelope", "before", "at", "expected"),
    [
        ({}, (), 5, ("valid-rejected", "R3")),
        ({"ContractVersion": 3}, (), 5, ("valid-rejected", "R1")),
        ({}, (Injected(Fault("stop-postgres"), 0),), 5, ("rejected-in-outage", "R11")),
        ({}, (), 0, ("stale-rejected", "R4")),
        ({"mid": "m1"}, (), 5, ("duplicate-rejected", "R2")),
    ],
)
def test_a_dead_letter_needs_a_reason(tape, envelope, before, at, expected):
    message = tape.country("no", "Norge", at, **envelope)
    tape.round(*before, message, out=[tape.letter(message, INVALID_EVENT)])
    tape.fails(*expected)


def test_a_dead_letter_is_about_a_message_that_was_sent(tape):
    tape.round(out=[tape.letter(tape.country("xx", "Never sent", 5), INVALID_EVENT)])
    tape.fails("stray-dead-letter", "R3")


@pytest.mark.parametrize("damage", ["value", "piled up", "no source"])
def test_the_layout_of_a_dead_letter_is_a_ruling(tape, damage):
    rival = tape.country("xx", "Rival", 5, code="NO")
    letter = tape.letter(rival, ISO_CONFLICT)
    changes = {"value": {"value": b""}, "piled up": {"headers": letter.headers * 2}}
    tape.round(rival, out=[structs.replace(letter, **changes.get(damage, {"headers": letter.headers[:1]}))])
    tape.differs_on_a_ruling("dead-letter-layout")


def region_at_30(tape):
    """Region r is named X at 10 s, and again at 30 s, which publishes nothing."""
    first, second = tape.city("a", 10, region=("r", "X")), tape.city("b", 30, region=("r", "X"))
    tape.apply(first, tape.region(first))
    tape.apply(second, rows=[row_of(tape.out(second)), row_of(tape.region(second))])
    return second


def test_a_region_has_its_own_guard(tape):
    region_at_30(tape)
    tape.apply(
        late := tape.city("c", 20, region=("r", "Y")), expect=[ExpectRecord("region", "r", "skipped-stale")]
    )
    tape.passes()
    tape.rounds.pop()
    tape.apply(late, tape.region(late))
    tape.fails("region-rolled-back", "R9")


def test_a_region_moves_its_watermark(tape):
    region_at_30(tape)
    tape.rounds[-1].seen.rows.pop()
    tape.fails("region-watermark", "R9")


def test_a_region_is_published_only_when_it_changes(tape):
    second = region_at_30(tape)
    tape.rounds[-1].seen.published.append(tape.region(second))
    tape.fails("region-republished", "R9")


def test_a_region_is_renamed_by_a_newer_city(tape):
    region_at_30(tape)
    tape.apply(tape.city("c", 40, region=("r", "Y")))
    tape.fails("region-unpublished", "R9")


def test_a_region_from_a_stale_city_is_a_ruling(tape):
    tape.apply(tape.city("a", 20))
    tape.round(stale := tape.city("a", 10, region=("r", "X")), out=[tape.region(stale)])
    tape.differs_on_a_ruling("region-from-skipped-city")


def test_a_region_keeps_its_country(tape):
    region_at_30(tape)
    stray = tape.city("c", 5, "se", region=("r", "X"))
    tape.round(stray, out=[tape.letter(stray, GEO_MISMATCH)])
    tape.passes()
    tape.rounds.pop()
    tape.apply(stray, tape.letter(stray, GEO_MISMATCH))
    tape.fails("geo-mismatch-applied", "R7")


def test_a_newer_event_restores_an_archived_record(tape):
    archive(tape, tape.norway)
    tape.apply(
        newer := tape.country("no", "Norge", 5), expect=[ExpectRecord("country", "no", "auto-restored")]
    )
    tape.passes()
    tape.rounds.pop()
    tape.round(newer, out=[tape.out(newer, IsArchived=True)])
    tape.fails("not-restored", "R8")


def test_a_stale_event_restores_nothing(tape):
    archive(tape, tape.norway)
    tape.round(tape.country("no", "Old", 0), out=[tape.out(tape.norway)])
    assert {rule for _, rule in tape.found()} == {"R4"}


@pytest.mark.parametrize("archive_first", [False, True])
def test_an_archive_races_the_message_before_it(tape, archive_first):
    newer = tape.country("no", "Norge", 5)
    events = [tape.out(tape.norway, IsArchived=True), tape.out(newer)]
    events = events if archive_first else [tape.out(newer), tape.out(newer, IsArchived=True)]
    tape.round(newer, acted("archive", "country", "no"), out=events)
    tape.passes()


def test_an_unpublished_archive_is_a_ruling(tape):
    tape.round(acted("archive", "country", "no"), rows=[row_of(tape.out(tape.norway, IsArchived=True))])
    tape.apply(tape.country("xx", "Heir", 5, code="NO"))
    tape.differs_on_a_ruling("action-unpublished")


def test_a_restore_is_refused_only_for_a_clash(tape):
    archive(tape, tape.norway)
    tape.round(acted("restore", "country", "no", "refused"), expect=[ExpectAction("refused")])
    tape.differs_on_a_ruling("action-refused")


@pytest.mark.parametrize(
    ("candidates", "found"),
    [
        (["se"], set()),
        ([], {("candidate-missing", "R13")}),
        (["no", "se"], {("candidate-was-seen", "R13")}),
        (["se", "xx"], {("candidate-not-active", "R13")}),
    ],
)
def test_a_report_names_what_the_window_did_not_see(tape, candidates, found):
    tape.round(acted("resync-open"))
    tape.apply(tape.country("no", "Norway", 5))
    tape.round(acted("resync-close"))
    tape.round(acted("reconcile", candidates=tuple(("country", id) for id in candidates)))
    assert tape.found() == found


@pytest.mark.parametrize("candidate", [("city", "oslo"), ("region", "viken")])
@pytest.mark.parametrize(("mid", "severity"), [("new", "fail"), ("first", "note")])
def test_a_stale_event_under_a_new_message_id_is_a_sign_of_life(tape, candidate, mid, severity):
    city = tape.city("oslo", 5, region=("viken", "Viken"), mid="first")
    tape.apply(city, tape.region(city))
    tape.round(acted("resync-open"))
    tape.round(tape.city("oslo", 5, region=("viken", "Viken"), mid=mid))
    tape.round(acted("resync-close"))
    tape.round(acted("reconcile", candidates=(("country", "no"), ("country", "se"), candidate)))
    assert [(it.check, it.severity) for it in tape.judge().findings] == [("candidate-was-seen", severity)]


def test_reconciliation_archives_nothing(tape):
    tape.round(acted("reconcile"), out=[tape.out(tape.norway, IsArchived=True)])
    tape.fails("archived-by-sync", "R13")


@pytest.mark.parametrize(
    ("met", "unmet"),
    [
        (ExpectRecord("country", "no", "created"), ExpectRecord("country", "no", "updated")),
        (ExpectRecord("country", "no", exists=True), ExpectRecord("country", "xx", exists=True)),
        (
            ExpectRecord("country", "no", fields={"LastEventAt": time(1)}),
            ExpectRecord("country", "no", fields={"Alpha3": "NOR"}),
        ),
        (ExpectRecord("country", "no", published=1), ExpectRecord("country", "no", published=2)),
        (
            ExpectRecord("country", "xx", "conflict", dead_letter=ISO_CONFLICT),
            ExpectRecord("country", "no", dead_letter=ISO_CONFLICT),
        ),
        (ExpectMetric("dlq", 1), ExpectMetric("dlq", 2)),
        (ExpectCandidates(()), ExpectCandidates((("country", "no"),))),
        (ExpectAction("done"), ExpectAction("refused")),
    ],
)
def test_expectations(tape, met, unmet):
    rival = tape.country("xx", "Rival", 5, code="NO")
    tape.round(rival, out=[tape.letter(rival, ISO_CONFLICT)])
    tape.round(acted("reconcile"), expect=[met], metrics={"dlq": 1})
    tape.passes()
    tape.rounds[-1].expectations = [structs.replace(unmet, rule="R2")]
    tape.fails("expectation", "R2")
    tape.rounds[-1].expectations = [structs.replace(unmet, ruling=True)]
    tape.differs_on_a_ruling("expectation")


def test_what_cannot_be_seen_is_inconclusive_and_names_the_setting():
    tape = Tape(KAFKA_ALONE)
    message = tape.country("no", "Norway", 1)
    tape.round(
        message, expect=[ExpectRecord("country", "no", "created", True, {"Name": "Norway"}, published=1)]
    )
    tape.round(out=[tape.out(message)])
    tape.passes()
    tape.round(expect=[ExpectRecord("country", "no", checkpoint="Synced"), ExpectMetric("dlq", 1)])
    unavailable = acted("archive", "country", "no", "unavailable", detail="set [actions]")
    tape.round(unavailable, expect=[ExpectRecord("country", "no", fields={"IsArchived": True})])
    judgement = tape.judge()
    assert judgement.verdict == "inconclusive"
    assert {finding.title.split()[-1] for finding in judgement.findings} == {
        "[checkpoints]",
        "[metrics]",
        "[actions]",
    }


def test_a_subscriber_that_caught_up_equals_the_replica(tape):
    store = {"country": {payload_of(m)["Id"]: payload_of(m) for r in tape.rounds for m in r.seen.published}}
    subscriber = Subscriber("chessboard", "active", ("country",), 2, True, store)
    expected = ExpectSubscriber("chessboard", "active", 2, 2, True)
    tape.round(expect=[expected], more={"subscribers": [subscriber]})
    tape.passes()
    store["country"]["no"]["Name"] = "Other"
    assert tape.found() == {("subscriber-differs", "R10"), ("expectation", "R10")}


@pytest.mark.parametrize(
    ("readers", "severities"),
    [(None, ["inconclusive"]), ({"g": None}, ["inconclusive"]), ({"g": []}, []), ({"g": ["t[0]"]}, ["fail"])],
)
def test_no_downstream_reads_talent(tape, readers, severities):
    tape.round(expect=[ExpectNoTalentReaders()], more={"talent_readers": readers})
    assert [finding.severity for finding in tape.judge().findings] == severities


def test_an_expectation_about_a_misspelt_id_says_so(tape):
    tape.apply(tape.country("norway", "Norway", 10))
    tape.rounds[-1].expectations = [ExpectRecord(kind="country", id="norwya", outcome="created")]
    titles = [finding.title for finding in tape.judge().findings if finding.severity == "fail"]
    assert titles == ["the scenario expects country norwya, but sends nothing about it; did you mean norway?"]


def test_a_waiting_city_is_retried(tape):
    tape.round(tape.city("turku", 5, "fi"), waiting=["turku"])
    tape.apply(tape.country("fi", "Finland", 1))
    tape.fails("never-retried", "R5")


def test_a_code_of_the_syncs_own_is_a_ruling(tape):
    rival = tape.country("xx", "Rival", 5, code="NO")
    tape.round(rival, out=[tape.letter(rival, "DUPLICATE_CODE")])
    tape.differs_on_a_ruling("other-error-code")


def test_nothing_is_restored_by_itself(tape):
    archive(tape, tape.norway)
    tape.round(tape.country("no", "Old", 0), rows=[row_of(tape.out(tape.norway))])
    tape.fails("restored-without-cause", "R4")


def test_an_archive_that_says_done_archives(tape):
    tape.round(acted("archive", "country", "no"))
    tape.fails("action-without-effect", "R12")


def test_an_archive_that_moves_last_event_at_is_a_ruling(tape):
    tape.round(
        acted("archive", "country", "no"), out=[tape.out(tape.norway, IsArchived=True, LastEventAt=time(9))]
    )
    tape.differs_on_a_ruling("archive-moved-time")


def test_an_expectation_that_cannot_be_seen_is_not_checked(tape):
    tape.round(expect=[ExpectRecord("country", "no", checkpoint="Synced")])
    assert tape.found(severity="inconclusive") == {("not-checked", "R8")}
