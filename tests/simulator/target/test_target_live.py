"""Whole runs against target files."""

import json
import re
from contextlib import closing, contextmanager
from threading import Event, Thread
from types import SimpleNamespace

import psutil
import psycopg
import pytest

from acceptance.example import TARGET_FILE
from acceptance.mutants import find
from acceptance.setup.doctor import diagnose
from simulator.core.errors import InputError, SetupError
from simulator.core.handbooks import SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS
from simulator.core.waiting import wait_for
from simulator.live.started import StartedSync
from simulator.live.topics import Topics
from simulator.talent.encoding import event
from simulator.target import Codec, load_target
from simulator.target.reference import REFERENCE_FILE
from tests.simulator.target.whole_runs import criteria, verdicts

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("on_the_session_s_servers")]

SASL = """
version = 1
extends = "target.toml"
[start]
sasl = true
[start.env]
EXAMPLE_KAFKA_SECURITY_PROTOCOL = "SASL_PLAINTEXT"
EXAMPLE_KAFKA_SASL_MECHANISM = "{sasl_mechanism}"
EXAMPLE_KAFKA_SASL_USERNAME = "{sasl_username}"
EXAMPLE_KAFKA_SASL_PASSWORD = "{sasl_password}"
"""


def kafka_alone(file):
    return re.split(r"^\[sql\]", file.read_text(), flags=re.M)[0]


@pytest.mark.long  # the matrix of mutants has it pass all nine criteria
def test_the_example_passes_from_its_file_alone(synclab):
    assert set(verdicts(synclab("accept", TARGET_FILE, *criteria("AC8"))).values()) == {"pass"}


def published_types(registry):
    subjects = [name for name in registry.get_subjects() if name.endswith("snapshots-value")]
    return {registry.get_latest_version(name).schema.schema_type or "AVRO" for name in subjects}


def test_the_example_passes_through_avro(synclab, registry):
    result = synclab("accept", TARGET_FILE.with_name("avro.toml"), *criteria("AC1"))
    assert set(verdicts(result).values()) == {"pass"}
    assert "AVRO" in published_types(registry)


def test_the_example_passes_through_framed_json_schema(synclab, registry, example):
    text = (example / "avro.toml").read_text().replace('"avro"', '"json-schema"')
    (example / "framed.toml").write_text(re.sub(r"avro/\w+\.avsc", "record.json", text))
    schema = {"title": "record", "required": ["id", "name"], "properties": {"name": {"type": "string"}}}
    schema |= {"$schema": "http://json-schema.org/draft-07/schema#"}
    (example / "record.json").write_text(json.dumps(schema))
    assert set(verdicts(synclab("accept", example / "framed.toml", *criteria("AC5"))).values()) == {"pass"}
    assert "JSON" in published_types(registry)


@pytest.mark.parametrize(
    "file", [TARGET_FILE, pytest.param(REFERENCE_FILE, marks=pytest.mark.long)], ids=["example", "reference"]
)
def test_with_kafka_alone_a_correct_sync_never_fails_and_the_doctor_foresees_the_rest(
    synclab, tmp_path, file
):
    (tmp_path / "blind.toml").write_text(kafka_alone(file))
    found = verdicts(synclab("accept", tmp_path / "blind.toml", *criteria("AC5", "AC9")))
    outlook = diagnose(load_target(tmp_path / "blind.toml")).outlook()
    assert found == {
        each.id: "pass" if each.judged else "inconclusive" for each in outlook if each.id in found
    }


@pytest.mark.parametrize(
    ("mutant", "second", "title"),
    [
        ("no-dedup", "at: 30s, message_id: first", 'a repeat of MessageId "first" changed'),
        ("stale-republished", "at: 10s", "a stale message published"),
    ],
    ids=["no-dedup", "stale-republished"],
)
def test_with_kafka_alone_a_wrong_sync_fails(synclab, tmp_path, mutant, second, title):
    program = json.dumps(list(find(mutant).program))[1:-1]
    text = kafka_alone(REFERENCE_FILE).replace('"{python}", "-m", "reference_sync"', program)
    (tmp_path / "blind.toml").write_text(text.replace("strict = true", ""))
    (tmp_path / "twice.yaml").write_text(f"""
        steps:
          - currency: {{id: euro, name: Euro, code: EUR, at: 20s, message_id: first}}
          - currency: {{id: euro, name: Ecu, code: EUR, {second}}}
    """)
    result = synclab("run", tmp_path / "blind.toml", str(tmp_path / "twice.yaml"))
    assert result.verdict == "fail"
    assert title in result.scenarios[0]["findings"][0]["title"]


def test_the_doctor_names_each_wrong_setting_of_a_started_sync(synclab, example):
    file = example / "target.toml"
    mistakes = {"zone AS time_zone": "zone", 'FROM parked"': 'FROM parkde"', "resync/open": "resync/begin"}
    mistakes |= {
        "example_stale_total": "example_stael_total",
        'ErrorCode = "x-reason"': 'ErrorCode = "x-why"',
    }
    for right, wrong in mistakes.items():
        file.write_text(file.read_text().replace(right, wrong))
    result = synclab("doctor", file)
    said = {check["setting"]: check["detail"] for check in result.checks}
    wrong = {check["setting"] for check in result.checks if check["state"] == "wrong"}
    assert wrong == {
        "sql.replica.city",
        "sql.waiting",
        "actions.resync-open",
        "topics.dead_letters",
        "metrics.names.stale_events",
    }
    assert "no column for TimeZone" in said["sql.replica.city"]
    assert "x-reason" in said["topics.dead_letters"]
    assert "did you mean example_stale?" in said["metrics.names.stale_events"]
    assert not any(criterion["judged"] for criterion in result.criteria)


def test_a_command_that_dies_is_reported_without_its_password(synclab, write_target, monkeypatch):
    monkeypatch.setenv("API_PASSWORD", "hunter2")
    file = write_target("""
        version = 1
        start.command = ["{python}", "-c", "exit('cannot log in with ${API_PASSWORD}')", "{prefix}"]
    """)
    result = synclab("doctor", file)
    assert result.verdict == "fail"
    assert "cannot log in with ${API_PASSWORD}" in result.shown
    assert "hunter2" not in result.shown


@pytest.fixture
def staging(stack, share, example, monkeypatch):
    """The example behind the SASL listener, and a file that knows it only as a running sync."""
    (example / "sasl.toml").write_text(SASL)
    with closing(StartedSync(load_target(example / "sasl.toml"), stack, share, None)) as sync:
        sync.create_topics()
        sync.scale(1)
        sasl, text = stack.kafka.sasl, (example / "target.toml").read_text()
        monkeypatch.setenv("STAGING_PASSWORD", sasl.password)
        monkeypatch.setenv("STAGING_DATABASE", share.database_url)
        text = re.sub(r'"(pin\.handbook\.|example-sync)', rf'"{share.prefix}\1', text)
        (example / "mapping.toml").write_text(text.replace("{port}", str(sync.ports()[0])))
        incoming = "\n".join(f'{kind} = "{share.prefix}{topic}"' for kind, topic in SOURCE_TOPIC.items())
        (example / "staging.toml").write_text(f"""
            version = 1
            extends = "mapping.toml"
            allow_writes = true
            sql.url = "${{STAGING_DATABASE}}"
            [kafka]
            bootstrap.servers = "{sasl.bootstrap_servers}"
            security.protocol = "SASL_PLAINTEXT"
            sasl.mechanism = "PLAIN"
            sasl.username = "{sasl.username}"
            sasl.password = "${{STAGING_PASSWORD}}"
            [topics.incoming]
            {incoming}
        """)
        yield SimpleNamespace(file=example / "staging.toml", sync=sync, password=sasl.password)


def written(sync):
    return sum(sync.topics.ends(sync.topics.incoming).values())


@contextmanager
def unrelated_traffic(target):
    """Real countries that hold the suite's own ids and codes, a user-assigned code, a clash, and garbage."""
    stop, codec = Event(), Codec(target)
    records = [
        {"Id": "norway", "Alpha2": "NO"},
        {"Id": "theirs", "Alpha2": "XA"},
        {"Id": "x", "Alpha2": "NO"},
    ]

    def send(topics, number):
        payloads = (record | {"Name": f"Theirs {number}"} for record in records)
        for message in (
            *(
                event("country", each, f"{each['Id']}-{number}", ORIGIN_TICKS + number * 10)
                for each in payloads
            ),
            Message(SOURCE_TOPIC["country"], None, b"not json"),
        ):
            topics.send([codec.encode(message)])

    def flow(topics):
        for number in range(2, 3000):
            if stop.wait(0.3):
                return
            send(topics, number)

    with closing(Topics(target)) as topics:
        topics.find(topics.incoming)
        send(topics, 1)
        thread = Thread(target=flow, args=(topics,))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def test_a_running_sync_passes_twice_through_sasl_beside_other_traffic(synclab, staging, share):
    with unrelated_traffic(load_target(staging.file)):
        results = [synclab("accept", staging.file, *criteria("AC6")) for _ in range(2)]
    assert [set(verdicts(result).values()) for result in results] == [{"pass"}, {"pass"}]
    with psycopg.connect(share.database_url) as db:
        rows = db.execute("SELECT title LIKE 'Theirs %', retired FROM entry").fetchall()
    # Nothing was wiped: their two countries are active, and all that the runs made is archived.
    assert rows.count((True, False)) == 2
    assert set(rows) == {(True, False), (False, True)}
    before = written(staging.sync)
    doctor = synclab("doctor", staging.file)
    assert doctor.verdict == "pass", str([each for each in doctor.checks if each["state"] == "wrong"])
    assert written(staging.sync) == before
    for result in (*results, doctor):
        assert staging.password not in result.shown
        assert share.database_url not in result.shown


def test_a_running_sync_is_left_alone_without_consent_and_never_passes_once_stopped(synclab, staging):
    allowed = staging.file.read_text()
    staging.file.write_text(allowed.replace("allow_writes = true", ""))
    with pytest.raises(InputError, match="allow_writes = true"):
        synclab("accept", staging.file)
    staging.file.write_text(allowed)
    [process] = map(psutil.Process, staging.sync.pids())
    process.terminate()
    wait_for(staging.sync.trouble, "the example to stop", 30)
    with pytest.raises(SetupError, match="is not running"):
        synclab("accept", staging.file)
    said = {check["setting"]: check for check in synclab("doctor", staging.file).checks}
    assert {said[setting]["state"] for setting in ("topics.group", "metrics.url", "actions.archive")} == {
        "wrong"
    }
    assert written(staging.sync) == 0


def test_a_wrong_password_is_named_but_not_shown(synclab, staging, monkeypatch, capfd):
    monkeypatch.setenv("STAGING_PASSWORD", "not-the-password")
    result = synclab("doctor", staging.file)
    [kafka] = [check for check in result.checks if check["setting"] == "kafka"]
    assert (kafka["state"], "authentication" in kafka["detail"].lower()) == ("wrong", True)
    assert "not-the-password" not in result.shown + "".join(capfd.readouterr())


CLOSING = """
import json, pathlib, sys, urllib.request
mark, report = pathlib.Path("open"), sys.argv[1]
if not mark.exists():
    sys.exit("no resync is open")
mark.unlink()
print(urllib.request.urlopen(report).read().decode())
"""


@pytest.mark.parametrize("says", ["gives_report", "the same call"])
def test_a_sync_may_give_its_report_once_as_it_closes_the_resync(synclab, example, says):
    file, url = example / "target.toml", "http://127.0.0.1:{port}/resync"
    (example / "close.py").write_text(CLOSING)
    opening = f"import urllib.request as u; u.urlopen('{url}/open', b''); open('open', 'w')"
    closing = f'command = ["{{python}}", "close.py", "{url}/unseen"]\n'
    layout = 'candidates = "unseen"\ntype_field = "book"\nid_field = "sourceId"\n'
    rest = "gives_report = true\n" if says == "gives_report" else f"[actions.reconcile]\n{closing}"
    file.write_text(
        file.read_text().split("resync-open.url")[0]
        + f'resync-open.command = ["{{python}}", "-c", "{opening}"]\n'
        + f"[actions.resync-close]\n{closing}{rest}{layout}"
    )
    assert synclab("run", file, "delete-gap").verdict == "pass"
