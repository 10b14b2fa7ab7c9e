"""From a ticket to its cause, a page to attach and a regression test."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from typer.testing import CliRunner

from acceptance.incidents.week import write_week
from simulator.core.errors import UserError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, GEO_MISMATCH, ISO_CONFLICT, OUT_KIND, SOURCE_KIND
from simulator.core.kcat import kcat_line
from synclab.cli import build_app
from tests.released.surface import FILES
from tests.synclab.test_replay_command import event, production

DOCS = Path(__file__).parents[2] / "docs" / "incidents.md"


@pytest.fixture
def synclab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def synclab(*words, code=0):
        arguments = list(map(str, words))
        result = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in words else result.stdout

    return synclab


def dump(messages, name="dump.jsonl"):
    Path(name).write_bytes(b"".join(map(kcat_line, messages)))
    return name


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    file = tmp_path_factory.mktemp("week") / "week.jsonl"
    write_week(file)
    return file


def test_the_walk_in_the_docs_gives_what_they_show(synclab, week):
    Path("week.jsonl").symlink_to(week)
    walk = "".join(DOCS.read_text().split("\n## ")[1:3])
    steps = re.findall(r"```sh\n(synclab .*)\n```\n\n```text\n([^`]*)```", walk)
    assert [command.split()[1] for command, _ in steps] == ["audit", "triage", "explain", "shrink", "run"]
    for command, shown in steps:
        printed = " ".join(synclab(*shlex.split(command)[1:], code=int("shrink" not in command)).split())
        for part in re.split("…|\n", shown):
            assert " ".join(part.split()) in printed
    assert "Tornio" in Path("ticket/report.md").read_text()
    assert re.search(r">2026-03-0\d \d\d:\d\d:\d\d</text>", Path("ticket/report.html").read_text())
    assert synclab("run", "regression.yaml", "--stack", "virtual", "--json")["verdict"] == "pass"


def test_dead_letters_alone_give_the_same_causes_as_the_whole_week(synclab, week):
    lines = week.read_text().splitlines(keepends=True)
    Path("dlq.jsonl").write_text("".join(line for line in lines if DEAD_LETTER_TOPIC in line[:60]))
    Path("in.jsonl").write_text("".join(line for line in lines if '"topic":"talent.' in line[:60]))
    whole = synclab("triage", week, "--json", code=1)["groups"]
    assert [(group["code"][14:], group["count"]) for group in whole] == [
        ("COUNTRY_NOT_FOUND", 12),
        ("INVALID_EVENT", 8),
        ("ISO_CONFLICT", 5),
    ]
    for files in (["dlq.jsonl"], ["dlq.jsonl", "dlq.jsonl"], ["in.jsonl"]):
        groups = synclab("triage", *files, "--json")["groups"]
        for group, right in zip(groups, whole, strict=True):
            assert (group["code"], group["count"]) == (right["code"], right["count"])
            assert group["cause"].replace(' ("Turkey")', "") == right["cause"].replace(' ("Turkey")', "")
            assert group["way_out"]["commands"] == right["way_out"]["commands"]


def test_dead_letters_printed_without_headers_give_the_same_groups(synclab, week):
    letters = [json.loads(line) for line in week.read_text().splitlines() if DEAD_LETTER_TOPIC in line[:60]]
    Path("dlq.txt").write_text("".join(f"{letter['payload']}\n" for letter in letters))
    groups = synclab("triage", "dlq.txt", "--topic", "dlq", "--json")["groups"]
    assert [group["count"] for group in groups] == [12, 8, 5]
    assert groups[2]["cause"].startswith('a country that the dumps lack holds Alpha2 "TR"')
    assert "breaks the rules" not in synclab("triage", "dlq.txt", "--topic", "dlq")


def test_a_replay_names_rejected_records_and_opens_with_every_kind_of_bug(synclab, week):
    lines = synclab("replay", week, code=1).splitlines()
    assert any("ISO_CONFLICT" in line and '("Türkiye")  5 times' in line for line in lines)
    first = next(at for at, line in enumerate(lines) if "could be compared" in line)
    assert "Published other values" in lines[first + 2]
    assert "Applied a stale message" in lines[first + 3]


def test_the_way_out_reaches_to_the_other_record(synclab):
    twins = [event("old", "Old", Alpha2="QQ"), event("new", "New", Alpha2="QQ")]
    file = dump([*twins, city("c", "Town", "05", "new")])
    [holder], [town] = (synclab("explain", file, "--id", id, "--json")["records"] for id in ("old", "c"))
    assert holder["way_out"][0]["advice"].startswith('It keeps out country new ("New")')
    assert holder["way_out"][0]["commands"][0] == "handbook-sync archive country old"
    assert 'rejected itself. Alpha2 "QQ" is held by country old' in town["way_out"][0]["advice"]


@pytest.mark.parametrize(
    ("odd", "outcome"),
    [
        (
            event("fi", "Finland", message_id="{00000000-0000-0000-0000-000000000000}", Alpha2="FI"),
            "dead-lettered",
        ),
        (event("fi", "Finland", Alpha2="FI"), "created"),
    ],
)
def test_replay_and_explain_agree_on_a_zero_guid_in_braces_and_a_space_after_the_time(synclab, odd, outcome):
    file = dump([replace(odd, value=odd.value.replace(b'Z"', b'Z "'))])
    assert synclab("replay", file, "--json")["outcomes"] == {outcome: 1}
    assert synclab("explain", file, "--id", "fi", "--json")["records"][0]["messages"][0]["outcome"] == outcome


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to this limit")
def test_a_dump_too_large_for_the_container_gets_exit_2_and_advice(tmp_path):
    (limit := tmp_path / "memory.max").write_text(str(128 << 20))
    (file := tmp_path / "large.jsonl").write_bytes(kcat_line(event("fi", "F" * 1000)) * 60_000)
    program = (
        f"from simulator.core import memory; memory._CONTAINER_LIMITS = [{str(limit)!r}]; "
        "from synclab.cli import main; main()"
    )
    small, done = (
        subprocess.run([sys.executable, "-c", program, "triage", dump], capture_output=True, text=True)
        for dump in (FILES / "capture.jsonl", file)
    )
    assert small.returncode == 0, small.stderr
    assert done.returncode == 2
    assert done.stderr.startswith("error: out of memory")
    assert "narrower range" in done.stderr


def city(id, name, at, country, **more):
    return event(id, name, at, "city", CountryId=country, **more)


def border(name="Narva"):
    countries = [event("ee", "Estonia", Alpha2="EE"), event("lv", "Latvia", Alpha2="LV")]
    return [*countries, city("c-1", name, "20", "ee"), city("c-1", name, "10", "lv")]


def test_every_report_opens_with_productions_bug_and_the_replay_fails(synclab):
    file = dump(production("guards-on-broker-time", border()))
    headline = synclab("explain", file, "--name", "NARVA", code=1).splitlines()[0]
    assert 'CountryId should be "ee" ("Estonia"), not "lv" ("Latvia")' in headline
    for flags in ([], ["--production"]):
        result = synclab("replay", file, *flags, "--out", "run", "--json", code=1)["production"]
        assert (result["differences"], [it["kind"] for it in result["all"]]) == (1, ["stale-applied"])
        assert "Latvia" in ElementTree.parse("run/junit.xml").find(".//failure").text
        page = Path("run/report.html").read_text()
        assert "breaks the rules 1 time" in page[page.index("<h1>") : page.index("</h1>")]


@pytest.mark.parametrize("command", ["explain --id ee", "triage"])
def test_a_command_that_runs_no_sync_takes_no_target(synclab, command):
    file = dump(production(None, border()))
    synclab(*command.split(), file, "--contract", FILES / "target.toml")
    synclab(*command.split(), file, "--target", FILES / "target.toml", code=2)


def test_production_passes_only_on_what_was_compared(synclab):
    log = production(None, border())
    assert synclab("replay", dump(log), "--production", "--json")["verdict"] == "pass"
    synclab("replay", dump([m for m in log if m.topic in SOURCE_KIND]), "--production", code=3)
    with pytest.raises(UserError, match="does not differ"):
        synclab("shrink", dump(log), "--production")


def test_a_bug_is_told_with_what_it_led_to(synclab):
    messages = [
        event("a", "A", "20", Alpha2="QA"),
        event("a", "A", "10", Alpha2="QB"),
        event("b", "B", "30", Alpha2="QB"),
        event("a", "A", "40", Alpha2="QA"),
    ]
    file = dump(production("guards-on-broker-time", [replace(m, partition=0) for m in messages]))
    [story] = synclab("explain", file, "--id", "b", "--json", code=1)["records"]
    cause, effect = story["production"]
    assert (cause["bug"], effect["bug"], effect["follows"]) == (True, False, cause["title"])
    assert "A later event put that right" in cause["downstream"][0]
    assert effect["title"] in cause["downstream"][1]


@pytest.mark.parametrize(
    ("flag", "wanted", "found"),
    [
        ("--name", "oREL", ["9f3a-1"]),
        ("--name", "ОРЕЛ", ["9f3b-2"]),
        ("--name", "ore", [" padded ", "9f3a-1"]),
        ("--name", "ru", ["ru-1"]),
        ("--name", "643", ["ru-1"]),
        ("--id", "RU", ["ru-1"]),
        ("--id", "9F3", ["9f3a-1", "9f3b-2"]),
        ("--id", "9f3b", ["9f3b-2"]),
        ("--id", "padded", [" padded "]),
        ("--id", " padded ", [" padded "]),
    ],
)
def test_a_record_is_found_by_what_a_ticket_has(synclab, flag, wanted, found):
    names = {"9f3a-1": "Orel", "9f3b-2": "Орёл", " padded ": "Orelsk"}
    cities = [city(id, name, "02", "ru-1") for id, name in names.items()]
    file = dump([event("ru-1", "Russia", Alpha2="RU", Numeric="643"), *cities])
    assert [match["id"] for match in synclab("explain", file, flag, wanted, "--json")["matches"]] == found
    assert all(id in synclab("explain", file, flag, wanted) for id in found)


@pytest.mark.parametrize(
    ("flag", "wanted", "said"),
    [
        ("--name", "TARTUU", r"did you mean Tartu\?"),
        ("--id", "9F3A…", "country 9f3a-77, which city c waits for"),
    ],
)
def test_a_search_that_finds_nothing_says_what_is_near(synclab, flag, wanted, said):
    with pytest.raises(UserError, match=said):
        synclab("explain", dump([city("c", "Tartu", "01", "9f3a-77")]), flag, wanted)


@pytest.mark.parametrize("pointer", ["17", "no"])
def test_a_table_may_point_at_another_by_its_own_key(synclab, pointer):
    Path("countries.csv").write_text("id,external_id,name,alpha2\n17,no,Norway,NO\n")
    Path("cities.csv").write_text(f"id,external_id,name,country_id\n1,c-1,Oslo,{pointer}\n")
    [story] = synclab("explain", "cities.csv", "countries.csv", "--name", "oslo", "--json")["records"]
    assert (story["id"], story["record"]["CountryId"], story["country"]) == ("c-1", "no", "Norway")


def test_production_is_believed_where_the_dump_is_cut_off(synclab):
    region = {"Id": "r", "Name": "Border"}
    older = [*border()[:2], city("c-0", "Valga", "05", "ee", Region=region)]
    newer = [city("c-2", "Valka", "06", "lv", Region=region), event("x", "Rival", Alpha2="EE")]
    log = production(None, older + newer)
    file = dump(log[next(at for at, m in enumerate(log) if m.key == b"c-2") :])
    Path(file).write_text(re.sub(r'"offset":(\d)', r'"offset":7\1', Path(file).read_text()))
    for id, code, lacks in (("c-2", GEO_MISMATCH, "first brought the region"), ("x", ISO_CONFLICT, "holds")):
        [story] = synclab("explain", file, "--id", id, "--json")["records"]
        [entry] = story["messages"]
        assert (entry["code"], story["record"], story["production"]) == (code, None, [])
        assert re.search(f"dumps lack .*{lacks}", entry["reasons"][0])
    Path("countries.csv").write_text("id,name,alpha2\nee,Estonia,EE\nlv,Latvia,LV\n")
    causes = [group["cause"] for group in synclab("triage", file, "countries.csv", "--json")["groups"]]
    assert 'country ee ("Estonia") holds Alpha2 "EE"' in causes


def test_users_text_stays_text_on_the_pages(synclab):
    name = "<img src=x> | *a* [b](http://c) ``` \x1b\n# d"
    file = dump(production("guards-on-broker-time", [*border(name), city("c-9", name, "01", name)]))
    for command in (["explain", file, "--id", "c-1"], ["triage", file]):
        assert "\x1b" not in synclab(*command, "--out", "out", code=1)
        rendered = MarkdownIt().enable("table").render(Path("out/report.md").read_text())
        for page in (rendered, Path("out/report.html").read_text()):
            assert "&lt;img src=x&gt; | *a* [b](http://c) ```" in page
            assert not re.search("<img|<em>|<a href=.http", page)


def test_a_contract_reads_framed_json_with_no_registry_and_judges_only_what_it_can_say(synclab):
    Path("theirs.toml").write_text(
        'version = 1\n[format]\nencoding = "json-schema"\nregistry.url = "http://127.0.0.1:1"\n'
        "[messages.outgoing.country]\nvalue = '''"
        '{"id": "<Id>", "name": "<Name>", "iso": "<Alpha2>", "gone": "<IsArchived>", '
        '"at": "<LastEventAt:unix-ms>"}\'\'\'\n'
    )
    log = production(
        None, [event("a", "A", "01.2345678", Alpha2="QA", Alpha3="QAA"), event("b", "B", Alpha2="QA")]
    )
    theirs = json.dumps(
        {"id": "a", "name": "A", "iso": "QA", "gone": False, "at": 1_772_359_201_234}
    ).encode()
    file = dump([replace(m, value=b"\0\0\0\0\7" + (theirs if m.topic in OUT_KIND else m.value)) for m in log])
    result = synclab("replay", file, "--contract", "theirs.toml", "--production", "--json", code=3)
    assert (result["production"]["compared"], result["production"]["differences"]) == (2, 0)
    assert any("not every field is judged, as country.Alpha3 comes in" in note for note in result["notes"])
    [group] = synclab("triage", file, "--contract", "theirs.toml", "--json")["groups"]
    assert group["cause"] == 'country a ("A") holds Alpha2 "QA"'
