"""`synclab audit` on files: exactly the wrong records, no false alarm, and what it writes."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from acceptance.audit.problems import KINDS
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    INVALID_EVENT,
    ISO_CONFLICT,
    OUT_TOPIC,
    SOURCE_KIND,
    SOURCE_TOPIC,
)
from tests.audit.large import write_production
from tests.audit.logs import Log, at, ms
from tests.audit.productions import save

CITIES = int(os.environ.get("AUDIT_CITIES", 300))
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX system")


def audit(cli, log, *flags, tables=True):
    files = save(".", log.messages, log.rows if tables else None)
    return cli(" ".join(["audit", *map(str, files), *flags, "--out out --json"]))


def wrong(done):
    return {it["id"]: it["problem"] for it in done.result["wrong"]}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    files, problems = write_production(tmp_path_factory.mktemp("planted"), CITIES, 4 * CITIES)
    return " ".join(map(str, files)), problems


def test_it_names_exactly_the_planted_records_in_every_report(cli, planted):
    files, problems = planted
    done = cli(f"audit {files} --out out --metrics audit.prom --json")
    result = done.result
    assert (done.code, {f"{it['type']} {it['id']}": it["problem"] for it in result["wrong"]}) == (1, problems)
    assert set(problems.values()) == {it.problem for it in KINDS.values() if it.problem}
    assert all(it["since"] and it["repair"] for it in result["wrong"])
    assert (
        result["records"].items()
        >= {"wrong": len(problems), "in_flight": 2, "not_checked": 0, "put_right": 1}.items()
    )
    causes = {it["cause"]: (it["times"], it["records"]) for it in result["causes"]}
    assert re.fullmatch(r"countries\[1\] stopped at 2026-03-\d\d \d\d:\d\d:\d\d", next(iter(causes)))
    assert causes["a null keeps the old TimeZone"] == (3, 3)
    assert causes["a stale message about a city is applied"] == (2, 1)

    with Path("out/wrong.csv").open(encoding="utf-8-sig", newline="") as table:
        assert {f"{it['type']} {it['id']}": it["problem"] for it in csv.DictReader(table)} == problems
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(f">{record.split()[1]}</td>" in page for record in problems)
    families = text_string_to_metric_families(Path("audit.prom").read_text())
    samples = {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}
    assert samples["synclab_audit_records", "wrong"] == len(problems)
    assert (samples["synclab_audit_wrong_records", "stalled"], samples["synclab_audit_verdict", "fail"]) == (
        2,
        1,
    )


def test_the_same_production_with_nothing_planted_passes(cli):
    files, _ = write_production(".", 300, 1200, planted=False)
    done = cli(f"audit {' '.join(map(str, files))}")
    assert (done.code, "PASS: none of 3" in done.out) == (0, True)


def test_explain_with_todays_replica_tells_each_wrong_record_and_its_repair(cli, planted):
    files, problems = planted
    ids = [record.split()[1] for record in problems]
    done = cli(f"explain {files} --id {' --id '.join(ids)} --json")
    assert (done.code, sorted(it["id"] for it in done.result["records"])) == (1, sorted(ids))
    for story in done.result["records"]:
        assert any(way["advice"].startswith("It is wrong now") for way in story["way_out"]), story
    [lost] = [it for it in done.result["records"] if problems[f"{it['type']} {it['id']}"] == "lost-message"]
    assert (lost["record"]["Name"], [it["outcome"] for it in lost["messages"]]) == (
        "Lost",
        ["created", "updated"],
    )


@pytest.mark.parametrize(("flags", "found"), [((), {}), (("--lag 5m",), {"fj": "lost-message"})])
def test_what_is_younger_than_the_lag_is_in_flight_even_if_overtaken(cli, flags, found):
    log = Log()
    log.send("country", "fj", 0, Alpha2="FJ")
    log.apply("country", "to", 10, Alpha2="TO")
    done = audit(cli, log, *flags)
    assert (wrong(done), done.result["records"]["in_flight"]) == (found, 1 - len(found))


@pytest.mark.parametrize("hours", [-3, 3])
def test_a_clock_of_talents_that_is_off_makes_nothing_overdue_and_hides_no_loss(cli, hours):
    log = Log()
    log.send("country", "lost", 0, Alpha2="QZ")
    for number in range(12):
        log.apply("country", f"k{number}", 5 * number, Alpha2=f"Q{chr(65 + number)}")
    log.send("country", "young", 55, Alpha2="QY")
    log.messages = [
        replace(m, timestamp=m.timestamp + hours * 3_600_000 * (m.topic in SOURCE_KIND)) for m in log.messages
    ]
    assert wrong(audit(cli, log, tables=False)) == {"lost": "lost-message"}


def test_a_sync_that_moves_but_is_late_is_behind_and_not_stopped(cli):
    log = Log()
    log.apply("country", "first", 0, Alpha2="QZ")
    for number in range(12):
        log.send("country", f"k{number}", 5 * number, Alpha2=f"Q{chr(65 + number)}")
    log.publish("country", "k0", 55, created=0, Alpha2="QA")
    [cause] = audit(cli, log).result["causes"]
    assert (cause["cause"], cause["records"]) == ("countries[0] is 50 min behind", 8)


@pytest.mark.parametrize("tables", [False, True])
def test_a_partition_that_may_have_stopped_before_the_dump_is_no_pass(cli, tables):
    log = Log(first_offset=500)
    log.store("country", "fj", -999, Alpha2="FJ")
    log.store("country", "to", -999, Alpha2="TO")
    for number in range(5):
        log.apply("city", f"a{number}", 60 * number, CountryId="fj")
        log.send("city", f"b{number}", 60 * number, CountryId="to", partition=1)
    done = audit(cli, log, tables=tables)
    assert (done.code, "no message of cities[1] has an answer" in done.result["inconclusive"][0]) == (3, True)
    assert cli("replay dump.jsonl --production").code == 3


def test_what_retention_hides_is_not_checked_but_a_row_is_still_held_against_its_event(cli):
    log = Log()
    for number, id in enumerate(("same", "edited", "deleted", "recent")):
        log.apply("country", id, 100 * number, Alpha2=f"Q{chr(65 + number)}")
    log.messages = [
        m for m in log.later().messages if m.topic not in SOURCE_KIND or m.offset > 2 or m.key == b"l600"
    ]
    log.rows["country", "edited"]["Name"] = "By hand"
    del log.rows["country", "deleted"]
    done = audit(cli, log)
    assert wrong(done) == {"edited": "row-without-message", "deleted": "missing-row"}
    assert (done.result["records"]["not_checked"], done.result["records"]["right"]) == (1, 2)
    assert [it["repair"] for it in done.result["wrong"]] == [
        "resend country deleted",
        "resend country edited",
    ]


def test_compaction_hides_neither_a_stale_message_nor_a_duplicate_that_applied(cli):
    log = Log()
    gone = [
        log.apply("country", "fj", 5, "New", Alpha2="FJ"),
        log.apply("country", "to", 5, mark="twice", Alpha2="TO"),
    ]
    log.apply("country", "fj", 9, "Old", created=1, Alpha2="FJ")
    log.apply("country", "to", 9, "Again", mark="twice", Alpha2="TO")
    log.messages = [message for message in log.later().messages if message not in gone]
    assert wrong(audit(cli, log)) == {"fj": "stale-applied", "to": "duplicate-applied"}


@pytest.mark.parametrize("tables", [False, True])
def test_a_batch_that_is_published_twice_is_no_overwrite_of_a_frozen_record(cli, tables):
    log = Log()
    log.apply("country", "fj", 0, "Now", Alpha2="FJ")
    log.send("country", "fj", 1, "Next year", created=600_000, Alpha2="FJ")
    log.publish("country", "fj", 1, "Next year", created=600_000, Alpha2="FJ")
    for event in [m for m in log.messages if m.topic == OUT_TOPIC["country"]]:
        log.add(event.topic, "fj", event.value, ms(2))
    assert audit(cli, log.later(), tables=tables).code == 0


def test_a_row_does_not_tell_that_its_city_applied_before_its_country_came(cli):
    log = Log()
    log.send("city", "waited", 0, CountryId="fj")
    log.reject(log.send("city", "early", 1, CountryId="fj"), COUNTRY_NOT_FOUND)
    log.send("country", "fj", 5, Alpha2="FJ")
    log.store("country", "fj", 5, Alpha2="FJ")
    log.store("city", "waited", 0, CountryId="fj")
    done = audit(cli, log.later())
    assert (done.code, done.result["put_right"]) == (0, [])


def test_a_row_of_the_moment_at_which_the_dump_begins_needs_no_event_in_it(cli):
    log = Log(first_offset=50)
    log.apply("country", "fj", 0, Alpha2="FJ")
    log.store("country", "to", 0.1, Alpha2="TO")  # by Talent's clock, which is a little ahead
    assert wrong(audit(cli, log.later())) == {}


def test_a_tombstones_dead_letter_that_names_no_place_excuses_no_lost_message(cli):
    log = Log()
    log.apply("country", "fj", 0, Alpha2="FJ")
    log.reject(replace(log.add(SOURCE_TOPIC["country"], "fj", None, ms(1)), offset=""), INVALID_EVENT)
    log.send("country", "fj", 5, "Lost", Alpha2="FJ")
    assert wrong(audit(cli, log.later())) == {"fj": "lost-message"}


@pytest.mark.parametrize(("minutes", "code"), [(30, 1), (120, 0)])
@pytest.mark.parametrize("other", ["fj", "to"])
def test_a_duplicate_is_judged_by_the_checkers_ruling_on_marks(cli, minutes, code, other):
    log = Log()
    log.apply("country", "fj", 0, mark="twice", Alpha2="FJ")
    log.apply("country", other, minutes, "Again", mark="twice", Alpha2="TO")
    assert (audit(cli, log).code, cli("replay dump.jsonl --production").code) == (code, code)


@pytest.mark.parametrize(
    ("is_archived", "tables", "code"), [(True, True, 0), (False, True, 1), (True, False, 3)]
)
def test_only_the_table_tells_an_archive_with_no_event_from_a_shared_code(cli, is_archived, tables, code):
    log = Log()
    log.apply("country", "old", 0, Alpha2="QQ")
    log.apply("country", "new", 30, Alpha2="QQ")
    log.rows["country", "old"]["IsArchived"] = is_archived
    done = audit(cli, log.later(), tables=tables)
    assert (done.code, wrong(done)) == (code, {"new": "broken-invariant"} if code == 1 else {})


def test_what_follows_from_a_lost_message_is_under_its_cause_and_mended_after_it(cli):
    log = Log()
    log.apply("country", "holder", 0, Alpha2="QQ")
    log.send("country", "holder", 1, Alpha2="QA")
    log.send("country", "fj", 2, Alpha2="FJ")
    log.reject(log.send("country", "heir", 3, Alpha2="QQ"), ISO_CONFLICT)
    log.reject(log.send("city", "suva", 4, CountryId="fj"), COUNTRY_NOT_FOUND)
    log.apply("city", "apia", 5, CountryId="holder")
    [cause] = audit(cli, log.later()).result["causes"]
    assert cause["repair"]["commands"] == [
        "handbook-sync replay overwrite --yes --type=country --id=holder --id=fj",
        "handbook-sync dlq replay --type=country --id=heir",
        "handbook-sync dlq replay --type=city --id=suva",
    ]


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (lambda log: None, None),
        (lambda log: log.rows["region", "r"].update(Name="By hand"), "row-without-message"),
        (lambda log: log.rows.pop(("region", "r")), "missing-row"),
        (lambda log: log.messages.remove(log.renamed), "never-published"),
        (
            lambda log: (
                log.messages.remove(log.renamed),
                log.store("region", "r", 0, "West", CountryId="fj"),
            ),
            "wrong-value",
        ),
    ],
)
def test_a_region_has_the_name_that_its_newest_city_brought(cli, tamper, problem):
    log = Log()
    log.apply("country", "fj", 0, Alpha2="FJ")
    for minute, id, region, name in (
        (0, "a", "r", "West"),
        (1, "b", "s", "North"),
        (2, "c", "r", "East"),
        (3, "d", "r", "East"),
    ):
        log.send("city", id, minute, CountryId="fj", Region={"Id": region, "Name": name})
        log.publish("city", id, minute, CountryId="fj", RegionId=region)
        if id != "d":
            log.renamed = log.publish("region", region, minute, name, CountryId="fj")
    log.store("region", "r", 3, "East", CountryId="fj")
    tamper(log)
    assert wrong(audit(cli, log.later())) == ({"r": problem} if problem else {})


def four_cities():
    log = Log()
    log.apply("country", "fj", 0, Alpha2="FJ")
    for number in range(4):
        log.apply("city", f"c{number}", number + 1, CountryId="fj", TimeZone="Pacific/Fiji")
    return log.later()


@pytest.mark.parametrize(
    ("misread", "said"),
    [
        (lambda number, row: row | {"CountryId": "17"}, "the other table's own key"),
        (lambda number, row: row | {"LastEventAt": at(number + 1 + 180)}, "another time zone"),
        (lambda number, row: row | {"LastEventAt": at(number + 1 - 180)}, "another time zone"),
        (lambda number, row: row if number == 0 else None, "the whole table"),
    ],
)
def test_an_export_that_is_wrong_throughout_is_not_held_against_the_sync(cli, misread, said):
    log = four_cities()
    rows = {("city", f"c{number}"): misread(number, log.rows["city", f"c{number}"]) for number in range(4)}
    log.rows = {key: row for key, row in rows.items() if row}
    done = audit(cli, log)
    assert (done.code, wrong(done), said in done.result["inconclusive"][0]) == (3, {}, True)


@pytest.mark.parametrize(
    ("table", "code", "said"),
    [("id,name,country_id\n", 3, "most cities have no row"), ("", 0, "the replica's cities were not read")],
)
def test_an_empty_export_is_not_taken_for_a_right_table(cli, table, code, said):
    files = save(".", (log := four_cities()).messages, log.rows)
    Path("cities.csv").write_text(table)
    done = cli(f"audit {' '.join(map(str, files))}")
    assert (done.code, said in done.out) == (code, True)


@pytest.mark.parametrize(("last", "found"), [("c3", {}), ("By hand", {"c3": "row-without-message"})])
def test_a_column_that_the_export_lacks_is_not_judged_but_the_others_are(cli, last, found):
    Path("cities.csv").write_text(f"id,name,country_id\nc0,c0,fj\nc1,c1,fj\nc2,c2,fj\nc3,{last},fj\n")
    assert wrong(cli(f"audit {four_cities().save()} cities.csv --json")) == found


@pytest.mark.parametrize(
    ("kept", "said"),
    [
        (lambda m: m.topic != OUT_TOPIC["city"] and m, "the cities cannot be checked"),
        (lambda m: replace(m, value=m.value.replace(b"LastEventAt", b"Changed")), "no outgoing event"),
        (lambda m: replace(m, value=m.value.replace(b"CreatedAt", b"Sent")), "no message about"),
    ],
)
def test_what_cannot_be_read_is_inconclusive(cli, kept, said):
    log = four_cities()
    log.messages = list(filter(None, map(kept, log.messages)))
    done = audit(cli, log, tables=False)
    assert (done.code, wrong(done), said in done.result["inconclusive"][0]) == (3, {}, True)


def test_a_file_that_is_cut_off_shows_no_stop(cli):
    log = four_cities()
    log.messages.sort(key=lambda m: m.topic == OUT_TOPIC["city"])
    Path(log.save()).write_bytes(Path("dump.jsonl").read_bytes()[:-600])
    done = cli("audit dump.jsonl --json")
    assert (wrong(done), done.result["records"]["not_checked"]) == ({}, 2)


def test_a_replay_of_a_cut_dump_shows_no_dead_letter_that_production_never_had(cli):
    log = Log(first_offset=50)
    log.apply("city", "suva", 0, CountryId="fj")
    for flags in ("", "--production"):
        done = cli(f"replay {log.save()} {flags}")
        assert (done.code, COUNTRY_NOT_FOUND in done.out, "dead-lettered" in done.out.split("\n")[0]) == (
            0,
            False,
            False,
        )
    assert "waited in vain only in this replay" in cli("replay dump.jsonl").out


def test_a_contracts_own_slots_are_judged(cli):
    slots = 'currency.MinorUnits = {type = "integer"}\ncurrency.Ticker = {type = "text", unique = true}'
    Path("pin.toml").write_text(f"version = 1\n[messages.slots]\n{slots}\n")
    log = Log()
    for id, code, units in (("yen", "JPY", 0), ("lari", "GEL", 2), ("dram", "AMD", 2)):
        log.send("currency", id, 0, Code=code, MinorUnits=units, Ticker=id)
        log.publish("currency", id, 0, Code=code, MinorUnits=units or None, Ticker=id)
    log.reject(log.send("currency", "twin", 5, Code="QQQ", Ticker="LARI"), ISO_CONFLICT)
    rows = (
        f"{id},{id},{code},{units},{id},{at(0)}"
        for id, code, units in (("yen", "JPY", ""), ("lari", "GEL", "2.0"), ("dram", "AMD", 3))
    )
    Path("currencies.csv").write_text("\n".join(["id,name,code,minor_units,ticker,last_event_at", *rows]))
    files = f"{log.later().save()} currencies.csv --contract pin.toml --json"
    assert wrong(cli(f"audit {files}")) == {"yen": "wrong-value", "dram": "row-without-message"}
    assert cli(f"triage {files}").result["groups"][0]["cause"] == 'currency lari ("lari") holds Ticker "LARI"'


@pytest.mark.parametrize(
    ("type", "sent", "cell", "code", "said"),
    [
        ("decimal", -17.25, "-17,25", 0, "PASS"),
        ("decimal", 1.204, "1.204", 0, "PASS"),
        ("decimal", 1.204, "1,204", 2, "cities.csv:2: Own: '1,204' is not a plain number"),
        ("integer", 1204517, "1 204 517", 0, "PASS"),
        ("integer", 2, "2.000", 0, "PASS"),
        ("boolean", False, "No", 0, "PASS"),
        ("boolean", True, "on", 2, "cities.csv:2: Own: 'on' is neither true nor false"),
        ("text", "town", "1", 3, "no row of the cities agrees in Own"),
    ],
)
def test_how_an_export_spells_an_own_slot_is_not_held_against_the_sync(cli, type, sent, cell, code, said):
    Path("pin.toml").write_text(f'version = 1\n[messages.slots]\ncity.Own = {{type = "{type}"}}\n')
    (log := Log()).apply("country", "fj", 0, Alpha2="FJ")
    for id in "abc":
        log.apply("city", id, 1, CountryId="fj", Own=sent)
    rows = (f"{id};{id};fj;{cell};{at(1)}\n" for id in "abc")
    Path("cities.csv").write_text("id;name;country_id;own;last_event_at\n" + "".join(rows))
    done = cli(f"audit {log.later().save()} cities.csv --contract pin.toml")
    assert (done.code, said in done.out + done.err) == (code, True)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@a", " =1", "a;=1", "<b>'$(touch x)`\n# \x1b"])
def test_users_text_stays_text_in_the_table_the_page_and_the_plan(cli, text):
    log = four_cities()
    log.send("city", text, 30, "=cmd()", CountryId="fj")
    log.apply("city", "c0", 40, CountryId="fj")
    assert wrong(audit(cli, log)) == {text: "lost-message"}
    table = Path("out/wrong.csv").read_text(encoding="utf-8-sig")
    for delimiter in ",;":
        cells = [
            cell.lstrip(' "') for row in csv.reader(table.splitlines(), delimiter=delimiter) for cell in row
        ]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert "<b>'" not in Path("out/report.html").read_text(encoding="utf-8")
    if sys.platform != "win32":
        script = 'handbook-sync() { printf "%s" "$5"; }; . out/plan.sh'
        assert (
            subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode()
            == f"--id={text}"
        )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--target pin.toml", "not both"),
        ("--metrics nowhere/a.prom", "a folder that exists"),
        ("--metrics dump.jsonl", "would overwrite"),
        ("absent.jsonl", "absent.jsonl: cannot be read"),
    ],
)
def test_wrong_flags_exit_with_2(cli, flags, said):
    done = cli(f"audit {four_cities().save()} {flags}")
    assert (done.code, said in done.err) == (2, True)


@posix
def test_a_full_disk_is_a_clear_error_and_leaves_the_metrics_alone(tmp_path, planted):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    small = "from acceptance.audit import store; store._SETTINGS += ('cache_size = 1',)"
    program = f"from synclab.cli import main; {small}; {limit}; main()"
    (metrics := tmp_path / "a.prom").write_text("earlier")
    command = [sys.executable, "-B", "-c", program, "audit", *planted[0].split(), "--metrics", metrics]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert (done.returncode, done.stdout, metrics.read_text()) == (2, "", "earlier")
    assert re.fullmatch(r"error: the disk for temporary files is full.*TMPDIR\n", done.stderr)
    assert list(tmp_path.iterdir()) == [metrics]


@posix
def test_a_terminal_gets_a_progress_bar_and_json_stays_whole(tmp_path, planted):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "synclab", "audit", planted[0].split()[0], "--json"]
    with (tmp_path / "stdout").open("wb") as out:
        subprocess.run(
            command, stdout=out, stderr=theirs, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, timeout=600
        )
    assert "Reading" in os.read(ours, 4096).decode(errors="replace")
    assert json.loads((tmp_path / "stdout").read_bytes())["verdict"] == "fail"
    os.close(ours), os.close(theirs)
