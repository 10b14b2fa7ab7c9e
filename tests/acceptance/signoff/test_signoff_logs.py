"""Logs as stock libraries write them, and what each may lack."""

import json
from types import SimpleNamespace

import pytest

from acceptance.signoff.logs import Handled, log_findings
from simulator.core.ticks import ORIGIN_SECONDS, TICKS_PER_SECOND
from simulator.live.running import RunningSync

MESSAGE, ID = "6f1c0a52-7a4e-4d0b-9d53-0e6a3c1f9b11", "b2e0d7c4-11aa-4c55-8e21-93f0a6d4c7e2"
AT_11S, AT_2M1S = ((ORIGIN_SECONDS + seconds) * TICKS_PER_SECOND for seconds in (11, 121))
STALE = Handled("city town", MESSAGE, ID, ("city", "cities"), "skipped-stale", AT_11S, AT_2M1S)
FIELDS = {"MessageId": MESSAGE, "type": "city", "ExternalId": ID, "event": "skipped-stale"}
TIMES = {"CreatedAt": "2026-03-01T10:00:11.0000000Z", "LastEventAt": "2026-03-01T10:02:01.0000000Z"}


def lacking(log, message=STALE):
    findings = log_findings(log, [message])
    assert {(finding.severity, finding.check) for finding in findings} <= {("fail", "log-incomplete")}
    return [finding.title.split(" give the ")[1].split(" of ")[0] for finding in findings]


@pytest.mark.parametrize(
    "entry",
    [
        json.dumps(FIELDS | TIMES),
        json.dumps(FIELDS | TIMES, indent=2),
        f"09:41:07.112 \x1b[32mINFO\x1b[0m c.p.CityListener : SKIPPED_STALE mid={MESSAGE} id={ID} "
        "at=2026-03-01T15:30:11+05:30 last=2026-03-01T15:32:01+05:30",
        f"info: Pin.Sync[0]\r\n      Skipped stale City {ID.upper()} message {MESSAGE.replace('-', '')} "
        "created 03/01/2026 10:00:11 +00:00, last event 03/01/2026 10:02:01 +00:00\r",
        f"level=info msg=stale topic=handbook.cities.v2 id={ID} message={MESSAGE} "
        f"created={(ORIGIN_SECONDS + 11) * 1000} last={AT_2M1S + 621_355_968_000_000_000}",
    ],
    ids=["json", "json over lines", "logback in another zone", ".NET's console", "logfmt with counts"],
)
def test_any_format_will_do(entry):
    assert lacking(f"starting\n{entry}\nstopping\n") == []


@pytest.mark.parametrize(
    ("key", "named"),
    [
        ("MessageId", "MessageId"),
        ("type", "type"),
        ("ExternalId", "id"),
        ("event", "outcome"),
        ("CreatedAt", "CreatedAt"),
        ("LastEventAt", "LastEventAt"),
    ],
)
def test_what_is_lacking_is_named(key, named):
    assert lacking(json.dumps({name: value for name, value in (FIELDS | TIMES).items() if name != key})) == [
        named
    ]


def test_one_entry_must_have_it_all():
    consumed = json.dumps(FIELDS | TIMES | {"event": "consumed"})
    assert lacking(f"{consumed}\nskipped-stale city {MESSAGE} {ID}") == ["CreatedAt", "LastEventAt"]


def test_a_stale_message_does_not_give_its_own_time_as_the_replicas():
    assert lacking(json.dumps(FIELDS | dict.fromkeys(TIMES, TIMES["CreatedAt"]))) == ["LastEventAt"]


@pytest.mark.parametrize(("last", "lacks"), [("10:02:01", []), ("10:00:11", []), ("", ["LastEventAt"])])
def test_an_update_may_give_last_event_at_as_it_was_or_as_it_became(last, lacks):
    updated = STALE._replace(outcome="updated", created_at=AT_2M1S, last_event_at=AT_11S)
    assert lacking(f"updated city {ID} {MESSAGE} 10:02:01 {last}", updated) == lacks


def test_the_label_created_at_is_not_the_outcome_created():
    created = STALE._replace(outcome="created", last_event_at=None)
    assert lacking(json.dumps(FIELDS | TIMES | {"event": "consumed"}), created) == ["outcome"]


@pytest.mark.parametrize(
    "mark",
    [
        *(r"\u0027", r"\\u0022", r"\n", r"\t", r"\r\n", r"\x27", r"\047", "#011", "%27", "%2522", "\\", "%"),
        *("\x1b[1m", "\x1b[0m\x1b[K", "\x1b[38:5:2m", r"\u001b[36m", r"\033[1;32m", r"\e[1m", "#033[0m"),
    ],
)
def test_an_id_may_follow_an_escape(mark):
    assert lacking(f"stale city{mark}{ID}{mark}message{mark}{MESSAGE}{mark} 10:00:11 10:02:01") == []


def test_an_id_and_a_time_may_hold_escapes():
    entry = f"stale city id={ID.replace('-', '%2D')}&m={MESSAGE}&at=10%3A00%3A11&last=10\\u003A02\\u003A01"
    assert lacking(entry) == []


def test_an_escape_neither_ends_an_entry_nor_cuts_an_id_out_of_a_longer_one():
    assert lacking(rf"stale city\n{ID}\n{MESSAGE}\n10:00:11\n10:02:01") == []
    assert lacking(rf"stale city \u0061{ID} {MESSAGE} 10:00:11 10:02:01") == ["id"]


@pytest.mark.parametrize(
    ("log", "severity", "said"),
    [
        ("started", "inconclusive", "1 of 1 messages (skipped-stale); but there are two pods"),
        (json.dumps(FIELDS), "fail", "the CreatedAt"),
        (json.dumps(FIELDS | TIMES | {"MessageId": None}), "fail", "the MessageId"),
    ],
)
def test_a_message_that_another_instance_may_have_logged_is_not_judged(log, severity, said):
    found = log_findings(log, [STALE], "there are two pods")
    assert ({each.severity for each in found}, said in found[0].title) == ({severity}, True)


@pytest.mark.parametrize(
    ("hosts", "pages", "doubted"),
    [("a", "p", False), ("ab", "p", True), ("aa", "p", True), ("aa", ["p"], False), ("ab", ["p"], True)],
)
def test_only_the_log_of_a_single_instance_is_known_to_be_whole(hosts, pages, doubted):
    target = SimpleNamespace(group="g", settings=SimpleNamespace(metrics=SimpleNamespace(url=pages)))
    sync = SimpleNamespace(target=target, topics=SimpleNamespace(hosts=lambda _: list(hosts)))
    assert ("logs.command" in RunningSync.log_lack(sync)) == doubted
