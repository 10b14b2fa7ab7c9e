import sys

import pytest

from acceptance.example import TARGET_FILE
from simulator.core.errors import InputError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, GROUP, SOURCE_TOPIC
from simulator.target import Sasl, Site, load_target, reference_target

SITE = Site(
    "broker:1", "postgresql://me:p%40ss-word@db:2/books", "run1.", Sasl("broker:3", "rigs", "open-sesame")
)
HEAD = 'version = 1\n[kafka]\n"bootstrap.servers" = "b:1"\n'


def test_kafka_alone_is_enough_and_each_blind_view_names_its_setting(running):
    target = running()
    assert (target.starts, target.strict, target.group) == (False, False, GROUP)
    assert target.topic(DEAD_LETTER_TOPIC) == DEAD_LETTER_TOPIC
    assert target.blind == {
        "replica": "sql.replica",
        "checkpoints": "sql.checkpoints",
        "waiting": "sql.waiting",
        "outbox": "sql.unfinished",
        "metrics": "metrics.url",
        "groups": "topics.downstream_groups",
    }


def test_a_started_sync_is_told_where_the_stack_is(write_target, tmp_path):
    (tmp_path / "service").mkdir()
    file = write_target("""
        version = 1
        [start]
        command = ["{python}", "--port={port}", "--topics={prefix}", '{"json": 1} {{kept}}']
        folder = "service"
        sasl = true
        env = {DB = "Host={database_host};Password={database_password}", KAFKA = "{bootstrap_servers}", N = 5}
        [topics.incoming]
        city = "towns"
    """)
    target = load_target(file).at(SITE)
    launch = target.launch(80)
    assert launch.argv == [sys.executable, "--port=80", "--topics=run1.", '{"json": 1} {kept}']
    assert launch.env == {"DB": "Host=db;Password=p@ss-word", "KAFKA": "broker:3", "N": "5"}
    assert launch.folder == tmp_path / "service"
    assert (target.topic(SOURCE_TOPIC["city"]), target.group) == ("run1.towns", f"run1.{GROUP}")
    assert target.kafka["sasl.password"] == "open-sesame"
    assert target.redact("p@ss-word p%40ss-word open-sesame") == "*** *** ***"


def test_a_command_that_takes_no_prefix_keeps_its_topic_names(write_target):
    target = load_target(write_target('version = 1\nstart.command = ["sync"]')).at(SITE)
    assert not target.isolated
    assert target.topic(DEAD_LETTER_TOPIC) == DEAD_LETTER_TOPIC


def test_a_file_as_people_save_it(tmp_path):
    text = """\ufeff# staging\r\n\r\nVersion = 1\r\nAllow-Writes = true\r\nretry_budget = [5, "1 min"]\r
[Kafka]\r\nbootstrap.servers = "b:1"\r\nenable.ssl.certificate.verification = false\r
[format]\r\ncasing = "camelcase"\r\nfields.is_archived = "gone"\r\n[actions.resync_open]\r\nurl = "u"\r\n"""
    (tmp_path / "t.toml").write_bytes(text.encode())
    target = load_target(tmp_path / "t.toml")
    assert target.kafka == {"bootstrap.servers": "b:1", "enable.ssl.certificate.verification": "false"}
    assert (target.retry_seconds, target.settings.allow_writes) == ((5, 60), True)
    assert (target.settings.format.casing, target.settings.format.fields) == (
        "camelCase",
        {"IsArchived": "gone"},
    )
    assert list(target.settings.actions) == ["resync-open"]


@pytest.mark.parametrize(
    ("text", "line", "field", "words"),
    [
        ("", None, "version", "version = 1"),
        ("version = 2", 1, "version", "reads version 1"),
        ("version = 1", None, "kafka.bootstrap.servers", "missing"),
        ("version = 1\nname = pin", 2, "", "not TOML"),
        (HEAD + "[topcis]", 4, "topcis", "did you mean `topics`?"),
        (HEAD + "[topics]\n\ngroop = 'g'", 6, "topics.groop", "did you mean `group`?"),
        (HEAD + "[topics]\nallow_writes = true", 5, "topics.allow_writes", "top of the file"),
        (HEAD + "allow_writes = true", 4, "kafka.allow_writes", "top of the file"),
        (HEAD + "[topics]\ndownstream_groups = 'a'", 5, "topics.downstream_groups", "expected a list"),
        (HEAD + "[topics]\ndead_letters = 'a b'", 4, "topics", "no topic named"),
        (HEAD + "[topics.outgoing]\ncity = 'a'\nregion = 'a'", 4, "topics", "both named a"),
        (HEAD + "[format]\nencoding = 'arvo'", 5, "format.encoding", "did you mean `avro`?"),
        (HEAD + "[format]\nencoding = 'avro'", 4, "format.registry.url", "Schema Registry"),
        (HEAD + "[format.fields]\nName = 'Id'", 4, "format.fields", "both named Id"),
        (HEAD + "[sql]\nwaiting = 'SELECT 1'", 4, "sql.url", "missing"),
        (HEAD + "[sql]\nurl = 'u'\nreplica.city = 'q'", 4, "sql.replica.country", "all five"),
        (HEAD + "[sql]\nurl = '${NOT_SET_ANYWHERE}'", 5, "sql.url", "NOT_SET_ANYWHERE is not set"),
        (HEAD + "[metrics]\nurl = 'http://h:{port}'", 5, "metrics.url", "only in a file with [start]"),
        (HEAD + "[metrics]\nurl = 'u'\nprometheus = 4", 6, "metrics.prometheus", "2 or 3"),
        (HEAD + "[metrics]\nurl = 'u'\nlabels.my-job = 'a'", 6, "metrics.labels.my-job", "a label's name"),
        (
            HEAD + "[faults.kill]\nurl = 'u'\ngives_report = true",
            6,
            "faults.kill.gives_report",
            "resync-close",
        ),
        (HEAD + "[metrics]\nnames.dlq = 'x'", 4, "metrics.url", "missing"),
        (
            HEAD + "[actions]\narchive.url = 'h/{tpye}/{id}'",
            5,
            "actions.archive.url",
            "did you mean `{type}`?",
        ),
        (HEAD + "[actions]\narchive.url = 'h/all'", 5, "actions.archive", "must name the record"),
        (HEAD + "[actions]\narchive.url = 'h/{ids}'", 5, "actions.archive.url", "whole word of a command"),
        (HEAD + "[faults.kill]\nmethod = 'GET'", 4, "faults.kill", "either `command` or `url`"),
        (HEAD + "[start]\ncommand = ['x']", 3, "kafka.bootstrap.servers", "leave one of the two out"),
        ("version = 1\n[start]\ncommand = 'dotnet run'", 3, "start.command", "expected a list"),
        ("version = 1\n[start]\ncommand = ['x']\nfolder = 'no'", 4, "start.folder", "no such folder"),
        ("deadline = 'soon'\n" + HEAD, 1, "deadline", "not a duration"),
        ("commit_interval = 'often'\n" + HEAD, 1, "commit_interval", "not a duration"),
        ("session_timeout = '25h'\n" + HEAD, 1, "session_timeout", "from 0s to a day"),
        ("retry_budget = ['9s', '1s']\n" + HEAD, 1, "retry_budget", "shortest time first"),
        ("extends = 'target.toml'\n" + HEAD, 1, "extends", "extends a file itself"),
        ("extends = '../base.toml'\n" + HEAD, 1, "extends", "same folder"),
        ("```toml\n" + HEAD + "```", 1, "", "remove the Markdown fence"),
        (HEAD + "[topics]\ngroup\xa0= 'g'", 5, "", "no-break spaces"),
        (HEAD + "[topics]\ngroup = “g”", 5, "", "curly quotes"),
        ('version = 1\nstart.command = ["C:\\Users\\qa\\sync.exe"]', 2, "", "use single quotes"),
        ('version = 1\nstart.command = ["x"]\nstart.folder = "..\\bin"', 3, "start.folder", "single quotes"),
        (HEAD + "[sql]\nurl = '${NOT_SET:-${NOR_THIS}}'", 5, "sql.url", "NOR_THIS is not set"),
        (HEAD + "[sql]\nurl = '${PATH:-{prot}}'", 5, "sql.url", "unknown placeholder"),
        ("#" * 300_000, None, "", "256 KiB at most"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_placed_and_explained(write_target, text, line, field, words):
    with pytest.raises(InputError) as caught:
        load_target(write_target(text))
    assert (caught.value.line, caught.value.field) == (line, field)
    assert words in caught.value.problem
    assert "\n" not in str(caught.value)  # and is told once


@pytest.mark.parametrize(
    ("text", "places"),
    [
        (
            "strcit = true\ndeadline = 'soon'\n[start]\ncommand = 'x'\nenv.A = '{port} ${NOT_SET} {prot}'\n"
            "[format]\nencoding = 'arvo'\ncasing = 1",
            [None, 1, 2, 4, 5, 5, 7, 8],
        ),
        (
            "retry_budget = [9, 1]\n"
            + HEAD
            + "[sql]\nwaiting = '${NOT_SET}'\n[actions]\narchive.url = 'h/all'",
            [1, 5, 6, 8],
        ),
    ],
)
def test_every_mistake_is_told_at_once(write_target, text, places):
    with pytest.raises(InputError) as caught:
        load_target(write_target(text))
    assert [each.line for each in caught.value.found] == places


@pytest.mark.parametrize(
    ("typed", "filled"),
    [
        ("${SET:-b} ${EMPTY:-b} ${NOT_SET:-b:9092} [${NOT_SET:-}]", "a b b:9092 []"),
        ("${NOT_SET:-{prefix}${SET}} ${SET:-${NOT_SET}}", "run1.a a"),
        ("$${SET:-{port}}", "${SET:-80}"),
    ],
)
def test_a_variable_may_have_a_default(write_target, monkeypatch, typed, filled):
    monkeypatch.setenv("SET", "a")
    monkeypatch.setenv("EMPTY", "")
    target = load_target(write_target(f"version = 1\nstart.command = ['sync', '-c', '{typed}']")).at(SITE)
    assert target.launch(80).argv[2] == filled


@pytest.mark.parametrize("shell", ["'sh', '-c'", "'env', '/bin/bash', '-o', 'pipefail', '-ec'"])
def test_a_shell_still_chooses_the_defaults_of_its_own_script(write_target, shell):
    text = (
        f"version = 1\nstart.command = [{shell}, 'sync ${{PORT:-1}} {{port}}']\nstart.env.PORT = '{{port}}'"
    )
    assert load_target(write_target(text)).at(SITE).launch(80).argv[-1] == "sync ${PORT:-1} 80"


def test_a_default_that_is_a_password_is_never_shown(running):
    target = running("""
        kafka."sasl.password" = "${NOT_SET:-by-key}"
        sql.url = "postgresql://me:${NOT_SET:-in-url}@${NOT_SET:-plain-host}/x"
        faults.kill.command = ["ctl", "${NO_PASSWORD:-by-name}", "${NOT_SET:-http://me:whole-url@h}"]
    """)
    assert target.redact("by-key in-url by-name whole-url plain-host") == "*** *** *** *** plain-host"


def test_a_file_that_is_absent_or_not_utf8(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        load_target(tmp_path / "absent.toml")
    (tmp_path / "wide.toml").write_text(HEAD, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        load_target(tmp_path / "wide.toml")


def test_an_environment_extends_a_mapping_but_inherits_no_consent(write_target):
    write_target("version = 1\nallow_writes = true\nstart.command = ['x']\ntopics.group = 'g'", "base.toml")
    target = load_target(write_target("extends = 'base.toml'\n" + HEAD + "[topics]\ndead_letters = 'd'"))
    assert (target.starts, target.group, target.topic(DEAD_LETTER_TOPIC)) == (False, "g", "d")
    with pytest.raises(InputError, match="allow_writes = true"):
        target.require_consent()


def test_a_mistake_in_the_extended_file_names_that_file(write_target):
    base = write_target("version = 1\n\nmetrics.url = '{prot}'", "base.toml")
    with pytest.raises(InputError) as caught:
        load_target(write_target("extends = 'base.toml'\n" + HEAD))
    assert (caught.value.file, caught.value.line) == (base, 3)


def test_secrets_are_used_but_never_shown(running, monkeypatch):
    monkeypatch.setenv("KAFKA_PASS", "{id}x")
    monkeypatch.setenv("DB", "postgresql://me:from-env@db/x")
    target = running("""
        kafka."sasl.password" = "${KAFKA_PASS}"
        kafka."ssl.key.password" = "typed-in"
        sql.url = "${DB}"
        metrics = {url = "http://h/m?token=in-query", headers.Authorization = "Bearer in-header"}
        faults.kill.command = ["ctl", "--password", "in-argv"]
    """)
    assert target.kafka["sasl.password"] == "{id}x"
    secrets = ["{id}x", "typed-in", "from-env", "in-query", "in-header", "in-argv"]
    shown = (
        repr(target) + repr(target.settings) + repr(target.settings.sql) + target.redact(" ".join(secrets))
    )
    assert [secret for secret in secrets if secret in shown] == []


def test_a_mutant_stands_in_for_the_reference_in_every_command():
    target = reference_target(program=["mutant", "x"], name="x", strict=False, quick_retries=True).at(SITE)
    assert target.launch(1).argv == ["mutant", "x", "run", "--migrate"]
    assert {tuple(call.command[:2]) for call in target.settings.actions.values()} == {("mutant", "x")}
    assert (target.name, target.strict, target.retry_seconds) == ("x", False, (7.75, 9.75))


def test_the_example_hides_only_its_downstream_groups():
    assert list(load_target(TARGET_FILE).blind) == ["groups"]


@pytest.mark.parametrize(
    ("line", "field", "said"),
    [
        ("name_limits.city = {unit = 'bytes'}", "name_limits.city.length", "missing"),
        ("name_limits.city.length = 20", "name_limits.city.length", ">= 50"),
        ("signoff.waive.standby = ''", "signoff.waive.standby", "must not be empty"),
        ("signoff.waive.standby = ' '", "signoff.waive.standby", "must not be empty"),
        ("signoff.waive.standby = false", "signoff.waive.standby", "text in quotes"),
    ],
)
def test_a_limit_needs_its_length_and_a_waiver_its_reason(write_target, line, field, said):
    with pytest.raises(InputError, match=said) as caught:
        load_target(write_target(f"{line}\n{HEAD}"))
    assert (caught.value.line, caught.value.field) == (1, field)
