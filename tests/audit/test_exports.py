"""Tables and dumps as production's tools export them. A row never vanishes, and a dead letter is never invented."""

import json
from pathlib import Path
from zlib import crc32

import pytest
from msgspec.structs import replace

from scenarios.dumps.partitions import _fnv
from simulator.core.handbooks import COUNTRY_NOT_FOUND, INVALID_EVENT, ISO_CONFLICT, OUT_TOPIC
from simulator.core.messages import partition_for
from tests.audit.logs import Log, at, ms
from tests.scenarios.test_capture_reading import console, rpk

UUID = "5d1c7a90-3be2-4f68-a1c4-0e9f8d7c6b5a"
COUNTRIES = "id,name,alpha2,is_archived,last_event_at\n"


def replayed(cli, log, *flags, **tables):
    for name, text in tables.items():
        Path(f"{name}.csv").write_text(text, encoding="utf-8")
    return cli(" ".join(["replay", log.save(), *(f"{name}.csv" for name in tables), *flags, "--json"]))


def names(done):
    assert (done.code, done.result["dead_letters"]) == (0, []), done.err
    return {row["Id"]: row["Name"] for rows in done.result["replica"].values() for row in rows}


@pytest.mark.parametrize(
    "kept", ["10:00:20.918273", "10:00:20.918274", "10:00:20.918", "10:00:20", "10:00:21", "10:00"]
)
def test_a_time_that_the_export_cut_or_rounded_is_its_messages(cli, kept):
    log = Log(first_offset=9)
    log.apply("country", "fj", 20, Alpha2="FJ")
    log.send("country", "to", 30, "Tonga", created="2026-03-01T10:00:20.9182736Z", Alpha2="TO")
    log.apply("country", "ws", 90, Alpha2="WS")
    done = replayed(cli, log, "--production", countries=f"{COUNTRIES}to,Tonga,TO,f,2026-03-01 {kept}\n")
    assert (done.code, done.result["production"]["all"]) == (0, [])
    assert done.result["outcomes"] == {"created": 2, "skipped-stale": 1}


@pytest.mark.parametrize(
    "never", ["0001-01-01 00:00:00+00", "0001-01-01T02:30:17+02:30:17", "-infinity", "NULL", ""]
)
def test_a_row_whose_time_is_unset_is_in_the_replica(cli, never):
    log = Log(first_offset=9)
    log.send("city", "suva", 60, CountryId="fj")
    log.send("country", "to", 61, "Renamed", Alpha2="TO")
    done = replayed(cli, log, countries=f"{COUNTRIES}fj,Fiji,FJ,f,{never}\nto,Tonga,TO,f,{never}\n")
    assert names(done) == {"fj": "Fiji", "to": "Renamed", "suva": "suva"}


@pytest.mark.parametrize("column", ["archived_at", "deleted_at", "DeletedOn"])
def test_a_time_may_mark_the_archived_one_of_two_rows_with_a_code(cli, column):
    (log := Log(first_offset=9)).send("currency", "new", 60, "Renamed", Code="TMT")
    table = (
        f"id,name,code,{column},last_event_at\nnew,Manat,TMT,,{at(0)}\nold,Old manat,TMT,{at(-9)},{at(-99)}\n"
    )
    assert names(done := replayed(cli, log, currencies=table)) == {"new": "Renamed", "old": "Old manat"}
    assert [row["Id"] for row in done.result["replica"]["currencies"] if row["IsArchived"]] == ["old"]


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        (
            {"countries": "id,name,alpha2\na,A,QA\nb,B,QA\n"},
            "country b: country a is active and has its Alpha2",
        ),
        ({"cities": f"id,name,country_id,time_zone\nc,C,k,{'z' * 300}\n"}, "city c: TimeZone is longer"),
        ({"cities": "id,name,country_id,region_id\nc,C,k,r\nd,D,l,r\n"}, "region r is in another country"),
        ({"countries": "id,name,alpha2\na,A,QA\nb,B\0,QB\n"}, "countries.csv:3: this row holds a NUL"),
        ({"countries": "id,title,alpha2\na,A,QA\n"}, "countries.csv:1: this table has no column name"),
        ({"countries": "key,name,alpha2\na,A,QA\n"}, "countries.csv:1: this table has no column id"),
    ],
)
def test_a_row_that_cannot_be_kept_is_refused_by_name(cli, tables, said):
    done = replayed(cli, Log().later(), **tables)
    assert (done.code, said in done.err) == (2, True), done.err


def test_cities_keep_their_rows_and_regions_without_the_other_tables(cli):
    (log := Log(first_offset=9)).send("city", "nadi", 60, "Renamed", CountryId="fj")
    table = f"id,name,country_id,region_id,last_event_at\nsuva,Suva,fj,r,{at(1)}\nnadi,Nadi,fj,,{at(2)}\n"
    done = replayed(cli, log, cities=table)
    assert names(done).items() >= {"suva": "Suva", "nadi": "Renamed"}.items()
    assert [row["RegionId"] for row in done.result["replica"]["cities"] if row["Id"] == "suva"] == ["r"]
    assert "the replay makes them up" in done.err


@pytest.mark.parametrize(
    "spelled", ["1,204,517", "1 204 517", "1\u00a0204\u00a0517", "1.204.517", "1'204'517"]
)
def test_grouped_digits_are_one_number_in_a_column_of_numbers(cli, spelled):
    log = Log(first_offset=9)
    log.send("country", 1204517, 60, "Renamed", Alpha2="FJ")
    tables = {"countries": f'id,name,alpha2\n"{spelled}",Fiji,FJ\n7,Tonga,TO\n'}
    tables["cities"] = f'id,name,country_id\n"1,204",Suva,"{spelled}"\nnadi,Nadi,7\n'
    assert names(replayed(cli, log, **tables)) == {
        "1204517": "Renamed",
        "7": "Tonga",
        "1,204": "Suva",
        "nadi": "Nadi",
    }


@pytest.mark.parametrize(("sent", "kept"), [(UUID.upper(), UUID), (UUID, UUID.upper())])
def test_a_uuid_is_the_same_in_either_letter_case(cli, sent, kept):
    log = Log(first_offset=9)
    log.send("country", sent, 60, "Renamed", Alpha2="FJ")
    log.send("city", "suva", 61, CountryId=sent)
    table = f"{COUNTRIES}{kept},Fiji,FJ,f,{at(0)}\n"
    assert names(replayed(cli, log, countries=table)) == {sent: "Renamed", "suva": "suva"}

    log.publish("country", kept, 60, "Renamed", Alpha2="FJ")
    log.publish("city", "suva", 61, CountryId=kept)
    Path("countries.csv").write_text(f"{COUNTRIES}{kept},Renamed,FJ,f,{at(60)}\n")
    assert cli(f"audit {log.later().save()} countries.csv --json").result["records"]["right"] == 3


@pytest.mark.parametrize("null", ["(null)", "(NULL)", "NULL", "\\N", "<NULL>", "[null]"])
def test_each_marker_of_null_is_null(cli, null):
    done = replayed(
        cli, Log().later(), currencies=f"id,name,code,numeric,symbol\nt,Manat,TMT,{null},{null}\n"
    )
    assert [(row["Numeric"], row["Symbol"]) for row in done.result["replica"]["currencies"]] == [(None, None)]


def test_a_dead_letters_headers_may_be_json(cli):
    log = Log()
    log.reject(
        log.send("city", "suva", 0, CountryId="fj"), COUNTRY_NOT_FOUND, spelled=json.dumps, words='no "fj"'
    )
    del log.messages[0]
    [group] = cli(f"triage {log.save()} --json").result["groups"]
    assert (group["code"], group["cause"]) == (COUNTRY_NOT_FOUND, "country fj is missing")
    assert (group["example"]["source"], group["example"]["production_says"]) == ("cities[0]@0", 'no "fj"')


@pytest.mark.parametrize(
    ("kept", "cause"), [(slice(None), "not a JSON object"), (slice(1, None), "production says")]
)
def test_a_dead_letter_without_its_value_is_no_tombstone(cli, kept, cause):
    log = Log()
    log.messages[0] = broken = replace(log.send("city", "suva", 0), value=b'{"Messa')
    log.reject(broken, INVALID_EVENT, value=False)
    log.messages = log.messages[kept]
    [group] = cli(f"triage {log.save()} --json").result["groups"]
    assert (cause in group["cause"], "archive" in group["way_out"]["advice"]) == (True, False)
    assert "tombstone" not in group["cause"] + group["example"]["reason"]


@pytest.mark.parametrize("sign", [":", "|", " => ", ",", " "])
@pytest.mark.parametrize("parts", ["k", "tpok", "hk"])
def test_a_key_may_be_parted_from_its_value_by_any_sign(cli, sign, parts):
    log = Log()
    sent = [log.send("country", id, 0, Alpha2=code) for id, code in (("fj", "FJ"), (UUID, "TO"))]
    Path("dump.txt").write_text(console(sent, parts).replace("\t", sign))
    assert names(cli("replay dump.txt --topic countries --json")) == {"fj": "fj", UUID: UUID}


@pytest.mark.parametrize(
    ("markers", "gone", "kinds"), [(True, (), ["no-event"]), (False, (), ["no-event"]), (True, (0,), [])]
)
def test_gaps_of_markers_hide_no_lost_update_but_compaction_does(cli, markers, gone, kinds):
    log = Log(markers=markers)
    events = [log.apply("country", "fj", 0, "One", Alpha2="FJ")]
    log.send("country", "fj", 10, "Two", Alpha2="FJ")
    log.apply("country", "fj", 20, "Three", Alpha2="FJ")
    log.messages = [it for it in log.messages if it not in [events[at] for at in gone]]
    done = replayed(cli, log, "--production")
    assert (done.code, [it["kind"] for it in done.result["production"]["all"]]) == (len(kinds), kinds)
    audited = cli("audit dump.jsonl --json")
    assert (audited.code, audited.result["records"]["put_right"]) == (0, len(kinds))


@pytest.mark.parametrize("place", [partition_for, lambda key, count: crc32(key) % count, _fnv])
def test_one_partition_is_told_by_any_usual_partitioner(cli, place):
    log, ids = Log(), [id for number in range(60) if place((id := f"k{number}").encode(), 3) == 0]
    for number, id in enumerate(ids[:10]):
        log.apply("country", id, number, Alpha2=f"Q{chr(65 + number)}")
        log.apply("city", id, 20 + number, CountryId="elsewhere")
    done = replayed(cli, log, "--production")
    assert (done.code, "only some partitions" in done.err) == (0, True)


def test_sarama_s_partitioner_gives_its_published_hash():
    assert _fnv(b"a", 2**31) == 2**32 - 0xE40C292C


def test_a_sync_that_stopped_is_one_bug_with_its_time(cli):
    log = Log()
    log.apply("country", "fj", 0, Alpha2="FJ")
    for day, code in enumerate(("QA", "QB", "QC", "QD"), 1):
        log.send("country", code, day * 2000, Alpha2=code)
    done = replayed(cli, log, "--production")
    assert (done.code, done.result["production"]["bugs"]) == (1, 1)
    assert (
        "countries[0] stopped at 2026-03-02 19:20:00" in done.result["production"]["all"][0]["evidence"][-1]
    )
    audited = cli("audit dump.jsonl --json").result
    assert [(it["id"], it["problem"]) for it in audited["wrong"]] == [
        (id, "stalled") for id in ("QA", "QB", "QC")
    ]
    assert audited["records"]["in_flight"] == 1


def test_records_that_a_retry_shows_to_be_aborted_are_not_productions(cli):
    log = Log(markers=True)
    log.apply("country", "fj", 0, Alpha2="FJ")
    loser = log.send("country", "loser", 5, Alpha2="QQ")
    log.publish("country", "loser", 5, Alpha2="QQ")  # aborted: another instance took the code first
    log.apply("country", "winner", 5, Alpha2="QQ", partition=1)
    log.reject(loser, ISO_CONFLICT)
    log.send("country", "fj", 6, "Older", Alpha2="FJ", partition=1)
    log.apply("country", "fj", 6.01, "Newer", Alpha2="FJ")  # aborted, and so the older one may apply
    log.publish("country", "fj", 6.2, "Older", created=6, Alpha2="FJ")
    log.publish("country", "fj", 6.3, "Newer", created=6.01, Alpha2="FJ")
    assert replayed(cli, log.later(), "--production").result["production"]["all"] == []
    # A capture holds only what was committed.
    Path("dump.jsonl").write_text('{"synclab_capture":1}\n' + Path("dump.jsonl").read_text())
    assert cli("replay dump.jsonl --production").code == 1


@pytest.mark.parametrize(("marker", "code"), [(b"\0\0\0\0", 0), (b"\0\0\0\1", 1)])
def test_a_marker_in_the_dump_says_whether_its_records_count(cli, marker, code):
    log = Log()

    def mark(key):
        log.messages[-1] = replace(log.add(OUT_TOPIC["country"], "", bytes(6), ms(1)), key=key)

    log.apply("country", "fj", 0, Alpha2="FJ")
    mark(b"\0\0\0\1")
    log.publish("country", "fj", 1, "Never committed", created=0, Alpha2="FJ")
    mark(marker)
    Path("dump.json").write_text(rpk(log.later().messages))
    assert cli("audit dump.json").code == code
