import json

import psycopg
import pytest

from simulator.core.actions import Action, Fault
from simulator.core.errors import InputError
from simulator.core.expectations import ExpectAction
from simulator.core.handbooks import KINDS
from simulator.core.history import Checkpoint
from simulator.target import Misconfigured, ProbeError, Probes, RunNamespace, load_target
from tests.acceptance.histories import Tape, acted

AT = "2026-03-01T10:00:00.7213310Z"
NOTE_ARGUMENTS = """["{python}", "-c", "import sys; print(sys.argv[1:], file=open('calls', 'a'))", """


def test_nothing_is_seen_or_done_without_its_setting(running):
    probes = Probes(running())
    assert [probes.rows(), probes.checkpoints(), probes.waiting(), probes.unfinished(), probes.scrape()] == [
        None
    ] * 5
    acted = probes.act(Action("resync-open"))
    assert (acted.result, acted.detail) == ("unavailable", "actions.resync-open")
    assert "faults.kill" in probes.fault(Fault("kill"))


def test_commands_get_ids_as_words_with_no_shell(running, tmp_path):
    probes = Probes(
        running(f"""
            format.types.city = "Town"
            actions.archive.command = {NOTE_ARGUMENTS} "{{type}}", "{{ids}}"]
            actions.overwrite.command = {NOTE_ARGUMENTS} "{{id}}", "--message", "{{message_id}}"]
            faults.kill.command = {NOTE_ARGUMENTS} "{{instance}}"]
        """)
    )
    assert probes.act_on_all("archive", "city", ["a b", "$(x); {type}"])
    assert probes.act(Action("overwrite", "city", "a")).result == "done"
    assert probes.act(Action("overwrite", "city", "a", "m")).result == "done"
    assert probes.fault(Fault("kill", 1)) == ""
    calls = [["Town", "a b", "$(x); {type}"], ["a"], ["a", "--message", "m"], ["1"]]
    assert (tmp_path / "calls").read_text().splitlines() == [str(call) for call in calls]


@pytest.mark.parametrize(
    ("command", "result", "words"),
    [
        ('"{python}", "-c", "exit(\'no, ${PASSWORD}\')"', "refused", "no, ${PASSWORD}"),
        ('"{python}", "-c", "exit(2)"', "error", "exit code 2"),
        ('"./no-such-program"', "error", "cannot run ./no-such-program"),
    ],
)
def test_how_a_command_ended(running, monkeypatch, command, result, words):
    monkeypatch.setenv("PASSWORD", "hunter2")
    acted = Probes(running(f"actions.resync-open.command = [{command}]")).act(Action("resync-open"))
    assert acted.result == result
    assert words in acted.detail


def test_a_command_that_hangs_is_ended(running):
    target = running("""
        deadline = "200ms"
        retry_budget = [0, 0]
        actions.resync-open.command = ["{python}", "-c", "import signal; signal.pause()"]
    """)
    assert "did not end within 0.2 s" in Probes(target).act(Action("resync-open")).detail


def test_no_command_runs_without_consent(write_target, tmp_path):
    file = write_target(
        f'version = 1\nkafka.bootstrap.servers = "b"\nactions.resync-open.command = {NOTE_ARGUMENTS}]'
    )
    with pytest.raises(InputError, match="allow_writes"):
        Probes(load_target(file)).act(Action("resync-open"))
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize(
    ("status", "result"), [(204, "done"), (409, "refused"), (500, "error"), (302, "error")]
)
def test_an_id_stays_text_in_a_url_and_a_body(running, serve, status, result):
    seen = []
    url = serve(lambda *request: seen.append(request) or (status, ""))
    target = running(f"""
        [actions.archive]
        url = "{url}/{{type}}/{{id}}"
        method = "put"
        body = '{{"id": "{{id}}"}}'
        headers.X-Key = "k"
    """)
    assert Probes(target).act(Action("archive", "city", 'a/"б"?')).result == result
    [(method, path, headers, body)] = seen
    assert (method, path, headers["X-Key"]) == ("PUT", "/city/a%2F%22%D0%B1%22%3F", "k")
    assert json.loads(body) == {"id": 'a/"б"?'}


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ('url = "URL/404/{id}"', "inconclusive"),
        ('command = ["{python}", "-c", "import no_such_module", "{id}"]', "inconclusive"),
        ('url = "URL/409/{id}"', "pass"),
        ('url = "URL/404/{id}"\nrefused = [404]', "pass"),
    ],
)
def test_a_call_that_may_be_broken_proves_no_refusal(running, serve, call, result):
    url = serve(lambda _, path, *__: (int(path.split("/")[1]), ""))
    target = running("[actions.restore]\n" + call.replace("URL", url))
    refused, tape = Probes(target).act(Action("restore", "country", "nowhere")), Tape()
    tape.apply(tape.country("no", "Norway", 10))
    tape.round(refused, expect=[ExpectAction(result="refused")])
    assert tape.judge().verdict == result
    tape.round(acted("restore", "country", "no"))  # so the call works
    assert tape.judge().verdict == "pass"


def test_a_report_gives_the_run_s_own_candidates(running, serve):
    run = RunNamespace(set())
    entries = [{"kind": "Cities", "id": run.id("oslo")}, {"kind": "city", "id": "someone-else"}]
    url = serve(lambda *_: (200, {"data": {"unseen": entries}}))
    call = f'[actions.reconcile]\nurl = "{url}"\ncandidates = "data.unseen"\n'
    acted = Probes(running(call + 'type_field = "kind"')).act(Action("reconcile"), run)
    assert acted.candidates == (("city", "oslo"),)
    misread = Probes(running(call)).act(Action("reconcile"), run)
    assert (misread.result, "type_field" in misread.detail) == ("error", True)


def test_metrics_are_summed_over_labels(running, serve):
    page = 'handbook_sync_dlq_total{a="1"} 2\nhandbook_sync_dlq_total{a="2"} 3\nold 7\n'
    url = serve(lambda _, path, *__: (200, page if path == "/" else "<html>a b c</html>"))
    target = running(f'metrics = {{url = "{url}", names = {{stale_events = "old", retries = ""}}}}')
    assert Probes(target).metrics()[0] == {
        "stale_events": 7,
        "dlq": 5,
        "auto_restores": 0,
        "contract_mismatch": 0,
    }
    with pytest.raises(ProbeError, match="not in Prometheus"):
        Probes(running(f'metrics.url = "{url}/page"')).metrics()


def test_each_instance_has_a_page(running, serve):
    url = serve(lambda _, path, *__: (200, f"handbook_sync_dlq_total {path[1:]}\n"))
    probes = Probes(running(f'metrics = {{url = ["{url}/2", "{url}/5"], rules = ["a.yml", "b.yml"]}}'))
    assert [page["dlq"] for page in probes.metrics()] == [2, 5]
    assert probes.exposed() == {"handbook_sync_dlq": 7}


def test_micrometer_s_page_is_read(running, serve):
    page = """# HELP handbook_sync_dlq_total
# TYPE handbook_sync_dlq_total counter
handbook_sync_dlq_total{code="A",type="city",} 2.0
handbook_sync_dlq_total{code="B",type="city"} 1.0E1
# TYPE kafka_consumer_fetch_manager_records_lag_max gauge
kafka_consumer_fetch_manager_records_lag_max{client_id="consumer-1",} NaN
# TYPE spring_kafka_listener_seconds summary
spring_kafka_listener_seconds_count{exception="none",name="a#0-0",} 3.0
"""
    url = serve(lambda *_: (200, page))
    (metrics,) = Probes(running(f'metrics.url = "{url}"')).metrics()
    assert (metrics["dlq"], metrics["retries"]) == (12, 0)


@pytest.fixture
def on_database(running, share, monkeypatch):
    monkeypatch.setenv("DATABASE", share.database_url)
    opened = []

    def probes(text):
        opened.append(Probes(running('sql.url = "${DATABASE}"\n' + text)))
        return opened[-1]

    yield probes
    for each in opened:
        each.close()


@pytest.mark.servers
def test_columns_of_any_type_become_a_payload(on_database):
    times = [
        "'2026-03-01 13:00:00.721331+03'::timestamptz",
        "'2026-03-01 10:00:00.721331'::timestamp",
        "17723592007213310::numeric",
        "'2026-03-01T12:00:00.721331+02:00'",
    ]
    uuid = "6f1c0000-0000-4000-8000-000000000001"
    for time in times:
        query = f"""SELECT '{uuid}'::uuid AS "ID", '5% ' AS name, 'no'::char(3) AS code, 8::int2 AS numeric,
                    NULL AS symbol, 0 AS "IsArchived", {time} AS last_event_at; """
        probes = on_database("".join(f"sql.replica.{kind} = '''{query}'''\n" for kind in KINDS))
        payload = {"Id": uuid, "Name": "5% ", "Code": "no", "Numeric": "008", "Symbol": None}
        assert probes.rows_of("currency") == [payload | {"IsArchived": False, "LastEventAt": AT}]
    with pytest.raises(ProbeError, match=r"sql\.replica\.country gives no column for Alpha2, Alpha3"):
        probes.rows()


@pytest.mark.servers
def test_only_the_run_s_rows_are_read_and_a_cut_connection_is_made_again(on_database, stack, share):
    run = RunNamespace(set())
    with psycopg.connect(share.database_url) as db:
        db.execute("CREATE TABLE c (type text, id text, status text, last_event_id text, last_event_at text)")
        for real in (run.id("oslo"), "other"):
            db.execute(
                "INSERT INTO c VALUES ('City', %s, 'DEAD_LETTERED', %s, %s)", (real, run.message_id("m"), AT)
            )
    probes = on_database(
        'sql.checkpoints = "TABLE c"\nsql.waiting = "TABLE c -- all"\nsql.unfinished = "SELECT 3"'
    )
    assert probes.checkpoints(run) == {("city", "oslo"): Checkpoint("DeadLettered", "m", AT)}
    stack.postgres.cut_connections(share.database)
    assert (probes.waiting(run), probes.unfinished()) == (["oslo"], 3)


@pytest.mark.servers
@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT nextval('s')", "read-only transaction"),
        ("SELECT count(*) FROM pg_sleep(20)", "statement timeout"),
        ("SELECT 1, 2", "one number"),
        ("SELECT 1) AS a; COMMIT; DROP SEQUENCE s; SELECT * FROM (SELECT 1", "sql.unfinished"),
    ],
)
def test_a_query_can_neither_write_nor_hang(on_database, share, query, words):
    with psycopg.connect(share.database_url, autocommit=True) as db:
        db.execute("CREATE SEQUENCE s")
        with pytest.raises(ProbeError, match=words):
            on_database(f'deadline = "1s"\nsql.unfinished = "{query}"').unfinished()
        assert db.execute("SELECT nextval('s')").fetchone() == (1,)


def test_a_malformed_address_does_not_leak_its_password(running):
    with pytest.raises(ProbeError) as caught:
        Probes(
            running('sql = {url = "postgresql://me:hun%ter2@127.0.0.1/x", unfinished = "SELECT 1"}')
        ).unfinished()
    assert "ter2" not in str(caught.value)


@pytest.mark.servers
@pytest.mark.parametrize(
    ("number", "unit", "words"),
    [
        ("639079560007213310", "ticks", r"reads as 3995-.*[.]NET ticks"),
        ("1772359200721331", "unix-us", "reads as 1975-.*microseconds"),
        ("1772359200.721331", "unix-s", "reads as 1970-.*seconds"),
    ],
)
def test_a_time_in_another_unit_is_named_with_the_setting_that_reads_it(on_database, number, unit, words):
    columns = "'city' AS type, 'a' AS id, 'Synced' AS status, 'm' AS last_event_id"
    query = f'sql.checkpoints = "SELECT {columns}, {number} AS last_event_at"'
    with pytest.raises(Misconfigured, match=f'{words}: set sql.times = "{unit}"'):
        on_database(query).checkpoints()
    assert on_database(f'{query}\nsql.times = "{unit}"').checkpoints()["city", "a"].last_event_at == AT


@pytest.mark.servers
def test_the_last_day_of_the_year_9999_is_not_taken_for_another_unit(on_database):
    columns = "'city' AS type, 'a' AS id, 'Synced' AS status, 'm' AS last_event_id"
    probes = on_database(f'sql.checkpoints = "SELECT {columns}, 2534023007990000000 AS last_event_at"')
    assert probes.checkpoints()["city", "a"].last_event_at.startswith("9999-12-31")
