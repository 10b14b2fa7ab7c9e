"""One set of tests for the PostgreSQL store and the one in memory, so that the virtual stack stays honest."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random
from threading import Barrier, Event
from types import SimpleNamespace

import pytest
from psycopg import Cursor

from reference_sync.contract import DEAD_LETTER_TOPIC, OUT_TOPIC
from reference_sync.model import Wanted
from reference_sync.operations import Declined, Operations
from reference_sync.outgoing import snapshot
from reference_sync.pace import MOST_BYTES
from reference_sync.policy import DAY, Policy
from reference_sync.ports import StoreDown
from reference_sync.postgres.database import connect
from reference_sync.postgres.journal import Journal, Selection
from reference_sync.postgres.outbox import PostgresOutbox
from reference_sync.postgres.schema import migrate
from reference_sync.postgres.store import PostgresStore
from reference_sync.writer import Writer
from simulator.core.handbooks import SOURCE_KIND
from simulator.core.ticks import ORIGIN_SECONDS, ORIGIN_TICKS
from simulator.core.waiting import wait_for
from simulator.talent import DENSE, Traffic, event
from simulator.virtual.broker import raw_of
from simulator.virtual.database import MemoryDatabase, MemoryOutbox, MemoryStore
from simulator.virtual.instance import Tally
from tests.talent_messages import city, country, raw


def equipped(store, new_outbox):
    side = SimpleNamespace(store=store, new_outbox=new_outbox, outbox=new_outbox(), now=float(ORIGIN_SECONDS))
    side.writer = Writer(store, Policy(), lambda: side.now, Random(1), Tally(Counter()))
    side.operations = Operations(side.writer)
    side.outcomes = lambda *messages: [entry.outcome for entry in side.writer.process(messages).entries]
    side.retried = lambda: [(entry.reading.id, entry.outcome) for entry in side.writer.retry_due().entries]
    return side


@pytest.fixture
def memory():
    database = MemoryDatabase()
    return equipped(MemoryStore(database), lambda: MemoryOutbox(database))


@pytest.fixture
def postgres(share):
    engine, outboxes = connect(share.database_url), []
    migrate(engine)
    yield equipped(PostgresStore(engine), lambda: outboxes.append(PostgresOutbox(engine)) or outboxes[-1])
    for outbox in outboxes:
        outbox.close()
    engine.dispose()


@pytest.fixture(params=["memory", pytest.param("postgres", marks=pytest.mark.servers)])
def side(request):
    return request.getfixturevalue(request.param)


def unsent(side, skip_topics=(), size=MOST_BYTES):
    return side.outbox.read(1000, size, skip_topics, 8)


def stored(side, kind, record_id):
    wanted = Wanted()
    wanted.ids[kind].add(record_id)
    with side.store.transaction([kind]) as transaction:
        return transaction.load(wanted, 0).records[kind].get(record_id)


def test_one_key_three_times_in_a_batch(side):
    batch = [
        country("tr", "TR", 1, "Turkey"),
        country("tr", "TR", 3, "Türkiye"),
        country("tr", "TR", 2, "Turkiye"),
    ]
    assert side.outcomes(*batch) == ["created", "updated", "skipped-stale"]
    assert stored(side, "country", "tr").fields["Name"] == "Türkiye"
    assert [json.loads(row.value)["Payload"]["Name"] for row in unsent(side)] == [
        "Turkey",
        "Türkiye",
    ]


def test_an_unstorable_message_does_not_take_its_batch_down(side):
    assert side.outcomes(country("pe", "PE", name="Pe\0ru"), country("cl", "CL")) == [
        "dead-lettered",
        "created",
    ]


def test_ticks_within_a_microsecond_survive_the_store(side):
    times = ["00.5550001", "00.5550008", "00.5550008"]
    outcomes = [
        side.outcomes(country("cz", "CZ", CreatedAt=f"2026-03-01T10:00:{time}Z"))[0] for time in times
    ]
    assert outcomes == ["created", "updated", "skipped-stale"]


def test_codes_can_change_hands_within_a_batch(side):
    side.outcomes(country("a", "XA"), country("b", "XB"))
    swap = [country("a", "XC", 2), country("b", "XA", 2), country("a", "XB", 3), country("c", "XC")]
    assert side.outcomes(*swap) == ["updated", "updated", "updated", "created"]
    assert side.outcomes(country("d", "XA")) == ["conflict"]
    assert not stored(side, "country", "a").archived


def test_one_id_in_two_handbooks_has_a_checkpoint_in_each(side):
    side.outcomes(country("7", "NO", MessageId="of-country"), city("7", "7", MessageId="of-city"))
    side.outcomes(country("8", "PE"), city("8", "8"))
    wanted = Wanted()
    wanted.ids.update(country={"7"}, city={"7", "8"})
    with side.store.transaction(["country", "city"]) as transaction:
        found = transaction.load(wanted, 0).checkpoints
    assert {key: point.event_id for key, point in found["country"].items()} == {"7": "of-country"}
    assert (set(found["city"]), found["city"]["7"].event_id) == ({"7", "8"}, "of-city")


def test_a_failed_transaction_leaves_nothing(side):
    with pytest.raises(ZeroDivisionError), side.store.transaction(["country"]) as transaction:
        transaction.save(side.writer.fold(transaction, [side.writer.reader.read(country("no", "NO"))]))
        raise ZeroDivisionError
    assert stored(side, "country", "no") is None
    assert unsent(side) == []


def test_marks_expire_whether_or_not_they_were_pruned(side):
    assert side.outcomes(country("no", "NO", 1, MessageId="once")) == ["created"]
    side.now += 6 * DAY
    assert side.outcomes(country("no", "NO", 2, MessageId="once")) == ["skipped-duplicate"]
    side.now += 2 * DAY
    assert side.outcomes(country("no", "NO", 3, MessageId="once")) == ["updated"]


@pytest.mark.servers
def test_pruning_removes_what_is_old_a_slice_at_a_time(postgres):
    side = postgres
    old = [country("a", "XA"), country("b", "XB"), country("c", "XC")]
    side.outcomes(*old)
    side.now += 10
    side.outcomes(young := country("d", "XD"))
    assert [side.store.prune(side.now - 5, side.now - 5, 2) for _ in range(2)] == [True, False]
    assert side.outcomes(*old, young) == ["skipped-stale"] * 3 + ["skipped-duplicate"]


def test_a_country_releases_its_cities_in_arrival_order(side):
    side.outcomes(city("oslo", "no"), city("lima", "pe"), city("bergen", "no"), city("bodø", "no"))
    assert side.retried() == []
    side.outcomes(country("no", "NO"))
    assert side.store.next_due() == 0
    assert side.retried() == [("oslo", "created"), ("bergen", "created"), ("bodø", "created")]
    assert 1 <= side.store.next_due() - side.now <= 1.25


def test_retries_back_off_and_run_out(side):
    began, outcomes = side.now, side.outcomes(city("lima", "pe"))
    while (due_at := side.store.next_due()) is not None:
        side.now = due_at
        outcomes += [outcome for _, outcome in side.retried()]
    assert outcomes == ["waiting"] * 5 + ["dead-lettered"]
    assert 31 <= side.now - began <= 39
    assert dict(unsent(side)[0].headers)["Attempts"] == b"6"


def test_restores_are_all_or_none(side):
    side.outcomes(country("a", "XA"))
    side.operations.set_archived("country", ["a"], True)
    side.outcomes(country("b", "XA"))
    side.operations.set_archived("country", ["b"], True)
    with pytest.raises(Declined, match="XA is held by country 'a'"):
        side.operations.set_archived("country", ["a", "b"], False)
    assert side.store.count_records()["country"] == 0


def test_reconciliation_names_what_the_window_did_not_see(side):
    side.outcomes(norway := country("no", "NO"), city("oslo", "no", region=("r", "R")), country("pe", "PE"))
    side.operations.open_resync()
    assert side.outcomes(norway) == ["skipped-duplicate"]
    with pytest.raises(Declined, match="still open"):
        side.operations.reconcile()
    side.operations.close_resync()
    report = side.operations.reconcile()
    assert [(each.kind, each.id) for each in report.candidates] == [
        ("country", "pe"),
        ("region", "r"),
        ("city", "oslo"),
    ]
    assert ["regions" in report.warnings[0], "cities" in report.warnings[1], len(report.warnings)] == [
        True,
        True,
        2,
    ]


def test_the_outbox_keeps_rows_until_they_are_deleted(side):
    side.outcomes(country("a", "XA"), country("b", "XA"), country("c", "XC"))
    rows = unsent(side)
    assert [row.key for row in rows] == [b"a", b"b", b"c"]
    assert unsent(side, [OUT_TOPIC["country"]]) == [rows[1]]
    side.outbox.delete(rows[1:])
    assert unsent(side, [DEAD_LETTER_TOPIC]) == [rows[0]]


def test_one_relay_leads_until_its_session_ends(side):
    other = side.new_outbox()
    assert (side.outbox.lead(), other.lead(), side.outbox.lead()) == (True, False, True)
    side.outbox.close()
    wait_for(other.lead, "the lead to pass", 30)


@pytest.mark.servers
@pytest.mark.parametrize("batch", [pytest.param(20, id="in one statement"), pytest.param(300, id="by COPY")])
def test_both_stores_give_the_same_events_for_hostile_traffic(memory, postgres, batch):
    traffic = Traffic(5, "hostile", size=DENSE, rates={"archive": 0, "restore": 0})
    messages = [raw_of(each) for each in traffic.take(1500) if each.topic in SOURCE_KIND]
    for start in range(0, len(messages), batch):
        told = []
        for side in (memory, postgres):
            side.now += 1.5
            outcomes = side.outcomes(*messages[start : start + batch]), side.retried()
            rows = unsent(side)
            side.outbox.delete(rows)
            told.append((outcomes, [(row.topic, row.key, row.value, row.headers) for row in rows]))
        assert told[0] == told[1]
    assert memory.store.unseen(1) == postgres.store.unseen(1) != []


@pytest.mark.servers
def test_a_small_batch_is_read_in_one_statement_and_written_in_one(postgres, monkeypatch):
    postgres.outcomes(country("no", "NO"), country("se", "SE"), in_region("oslo", "Viken", 1, "m1"))
    queries, execute = [], Cursor.execute
    monkeypatch.setattr(
        Cursor, "execute", lambda *words, **more: queries.append(words) or execute(*words, **more)
    )
    monkeypatch.delattr(Cursor, "copy")
    cities = [in_region("oslo", "Oslo", 2, "m2"), in_region("bodø", "Oslo", 3, "m3")]
    outcomes = postgres.outcomes(country("no", "NO", 2), country("se", "SE", 2), *cities)
    assert (outcomes, len(queries)) == (["updated", "updated", "updated", "created"], 3)  # and the lock


@pytest.mark.servers
def test_text_that_json_or_sql_would_escape_is_stored_as_it_came(postgres):
    odd = 'a "b" \\ %s {c},\n\x01 😀 \'d'
    for second, outcome in enumerate(["created", "updated"], 1):
        assert postgres.outcomes(message := country(odd, "NO", second, f"{odd}{second}")) == [outcome]
        assert stored(postgres, "country", odd).fields["Name"] == f"{odd}{second}"
    assert postgres.outcomes(message, junk := raw("city", bytes(range(256)), b""))[0] == "skipped-duplicate"
    assert (unsent(postgres)[-1].key, unsent(postgres)[-1].value) == (b"", junk.value)


@pytest.mark.servers
def test_the_next_batch_is_parsed_while_the_server_works_and_only_once(postgres, monkeypatch):
    writer, parsed, read = postgres.writer, [], postgres.writer.reader.read
    first, later = country("no", "NO"), [city(f"c{number}", "no") for number in range(40)]

    def parse(message):
        parsed.append(message)
        if message is later[-1]:
            blocker.rollback()
        return read(message)

    monkeypatch.setattr(writer.reader, "read", parse)
    with writer.store.engine.connect() as blocker:
        blocker.exec_driver_sql("LOCK journal")
        writer.process([first], upcoming=later)
    assert (postgres.outcomes(*later), parsed) == (["created"] * 40, [first, *later])


@pytest.mark.servers
def test_a_row_that_commits_late_is_still_found(postgres):
    with postgres.store.transaction(["language"]) as slow:
        slow.save(postgres.writer.fold(slow, [postgres.writer.reader.read(country("first", "??"))]))
        postgres.outcomes(country("second", "XB"))
        sent = unsent(postgres)
        postgres.outbox.delete(sent)
    late = unsent(postgres)
    assert ([row.key for row in sent], [row.key for row in late]) == ([b"second"], [b"first"])
    assert late[0].id < sent[0].id


@pytest.mark.servers
@pytest.mark.parametrize(("state", "tries"), [("40P01", 3), ("23505", 3), ("57P01", 1)])
def test_errors_are_told_apart_by_sqlstate_in_any_language(postgres, state, tries):
    with postgres.store.engine.begin() as connection:
        connection.exec_driver_sql(f"""
            CREATE SEQUENCE tries;
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                PERFORM nextval('tries'); RAISE 'обнаружена ошибка' USING ERRCODE = '{state}'; END $$;
            CREATE TRIGGER refuse BEFORE INSERT ON countries EXECUTE FUNCTION refuse()""")
    with pytest.raises(StoreDown, match=state):
        postgres.outcomes(country("no", "NO"))
    with postgres.store.engine.begin() as connection:
        assert connection.exec_driver_sql("SELECT last_value FROM tries").scalar() == tries


@pytest.mark.servers
@pytest.mark.parametrize(
    ("statement", "constraint"),
    [
        ("INSERT INTO countries VALUES ('b', 'B', 'XA', NULL, NULL, 0, false)", "countries_active_alpha2"),
        ("INSERT INTO cities VALUES ('c', 'C', 'nowhere', NULL, NULL, 0, false)", "cities_country_id_fkey"),
    ],
)
def test_constraints_back_the_rules(postgres, statement, constraint):
    postgres.outcomes(country("a", "XA"))
    with pytest.raises(Exception, match=constraint), postgres.store.engine.begin() as connection:
        connection.exec_driver_sql(statement)


def at_once(*works):
    start = Barrier(len(works))

    def run(work):
        start.wait(30)
        return work()

    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(run, works))


@pytest.mark.servers
def test_two_writers_racing_for_a_code_and_a_region_give_one_winner_each(postgres):
    rival = equipped(postgres.store, lambda: None)
    postgres.outcomes(country("north", "XN"), country("south", "XS"))
    for letter in "ABCDEFGHIJ":
        region = (f"region-{letter}", "R")
        ours = country(f"a{letter}", f"Q{letter}"), city(f"a{letter}", "north", region=region)
        theirs = city(f"b{letter}", "south", region=region), country(f"b{letter}", f"Q{letter}")
        first, second = at_once(partial(postgres.outcomes, *ours), partial(rival.outcomes, *theirs))
        assert sorted([first, second]) == [["conflict", "conflict"], ["created", "created"]]


@pytest.mark.servers
def test_an_administrator_racing_an_event_never_undoes_it(postgres):
    administrator = equipped(postgres.store, lambda: None).operations
    postgres.outcomes(country("no", "NO", 0))
    for second in range(1, 20):
        event = partial(postgres.outcomes, country("no", "NO", second, name=str(second)))
        at_once(event, partial(administrator.set_archived, "country", ["no"], True))
        record, last = stored(postgres, "country", "no"), unsent(postgres)[-1]
        assert record.fields["Name"] == str(second)
        assert json.loads(last.value)["Payload"] == snapshot(record)


@pytest.mark.parametrize("part", ["value", "key", "headers"])
def test_a_flush_of_large_rows_is_cut_short(side, part):
    large = {"value": None, part: (("h", bytes(90_000)),) if part == "headers" else bytes(90_000)}
    side.outcomes(raw("city", None), *(raw("city", **large) for _ in range(9)))
    assert [len(unsent(side, size=size)) for size in (1, 50_000, 150_000)] == [1, 2, 3]


def test_large_waiting_cities_are_retried_a_few_at_a_time(side):
    side.outcomes(*(city(name, "no", Padding="x" * 90_000) for name in "abcde"), country("no", "NO"))
    assert [len(side.writer.retry_due(size).entries) for size in (1, 200_000, 200_000)] == [1, 3, 1]


def test_republishing_sends_each_record_once_as_it_stands(side, monkeypatch):
    monkeypatch.setattr("reference_sync.operations.REPUBLISH_SLICE", 2)
    ids = ["B", "a", "z", "é", "я"]
    side.outcomes(*(country(key, f"X{letter}") for key, letter in zip(ids, "ABCDE", strict=True)))
    side.operations.set_archived("country", ["z"], True)
    side.outbox.delete(unsent(side))
    assert [side.operations.republish(kind) for kind in ("country", "city")] == [5, 0]
    sent = [json.loads(row.value)["Payload"] for row in unsent(side)]
    assert sent == [snapshot(stored(side, "country", key)) for key in ids]


@pytest.mark.servers
def test_republishing_takes_turns_with_events_so_it_never_undoes_one(postgres):
    operator = equipped(postgres.store, lambda: None).operations
    postgres.outcomes(country("no", "NO", 0))
    for second in range(1, 20):
        event = partial(postgres.outcomes, country("no", "NO", second, name=str(second)))
        at_once(event, partial(operator.republish, "country"))
        assert json.loads(unsent(postgres)[-1].value)["Payload"]["Name"] == str(second)


@pytest.mark.servers
def test_the_journal_is_read_whole_in_pages_of_bounded_size(postgres, monkeypatch):
    monkeypatch.setattr("reference_sync.postgres.journal.MOST_BYTES", 1500)
    postgres.outcomes(*(raw("city", bytes(size)) for size in (1000, 1001, 5000, 1, 1002)))
    letters = Journal(postgres.store.engine).dead_letters(Selection())
    assert [len(letter.raw.value) for letter in letters] == [1000, 1001, 5000, 1, 1002]


@pytest.mark.servers
def test_a_leader_whose_server_turns_read_only_reads_no_more(postgres):
    postgres.outcomes(country("no", "NO"))
    assert postgres.outbox.lead()
    postgres.outbox._run(
        "SET default_transaction_read_only = on"
    )  # as a reload of the server's settings does
    with pytest.raises(StoreDown, match="25006"):
        unsent(postgres)


@pytest.mark.servers
def test_a_server_that_never_answers_is_an_outage(postgres, monkeypatch):
    with postgres.store.transaction(["city"]), monkeypatch.context() as impatient:
        impatient.setattr("reference_sync.postgres.database.SILENCE_SECONDS", 0.5)
        with pytest.raises(StoreDown, match=r"no answer|connection is closed"):
            postgres.outcomes(city("oslo", "no"))
    assert postgres.outcomes(country("no", "NO")) == ["created"]


def beside_the_turn(postgres, waiting, in_turn):
    """The outcomes of `waiting`, which writes its cities early while `in_turn` is being applied."""
    engine, writer = postgres.store.engine, postgres.writer

    def has_written():
        with engine.begin() as connection:
            return connection.exec_driver_sql(
                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND pid IN ("
                " SELECT pid FROM pg_locks WHERE relation = 'cities'::regclass AND mode = 'RowExclusiveLock'"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"
            ).scalar()

    with ThreadPoolExecutor() as threads:
        with postgres.store.transaction(["city"]) as first:
            second = threads.submit(postgres.outcomes, *waiting)
            wait_for(has_written, "the second writer to write its cities", 60)
            first.save(writer.fold(first, list(map(writer.reader.read, in_turn))))
        return second.result()


def in_region(id, region_name, second, message_id):
    payload = {
        "Id": id,
        "Name": f"{id} {second}",
        "CountryId": "no",
        "Region": {"Id": "r", "Name": region_name},
    }
    return raw("city", event("city", payload, message_id, ORIGIN_TICKS + second * 10**7).value)


@pytest.mark.servers
@pytest.mark.parametrize(
    ("in_turn", "expected"),
    [
        pytest.param(("bergen", "Newest", 9, "m9"), ["updated", "created"], id="the region moves on"),
        pytest.param(("bergen", "Older", 2, "m9"), ["updated", "created"], id="the region is still ours"),
        pytest.param(
            ("bergen", "Viken", 2, "m3"), ["skipped-duplicate", "created"], id="a MessageId is taken"
        ),
    ],
)
def test_cities_that_are_written_early_end_as_if_they_had_waited(postgres, memory, in_turn, expected):
    waiting = [in_region("oslo", "Newer", 3, "m3"), in_region("bodø", "Newer", 4, "m4")]
    for side in (memory, postgres):
        side.outcomes(country("no", "NO"), in_region("oslo", "Viken", 1, "m1"))
    memory.outcomes(in_region(*in_turn))
    assert beside_the_turn(postgres, waiting, [in_region(*in_turn)]) == memory.outcomes(*waiting) == expected

    def ending(side):
        with side.store.transaction(["city"]) as transaction:
            records = [transaction.records(kind, "", 10) for kind in ("city", "region")]
        return records, [json.loads(row.value)["Payload"] for row in unsent(side)]

    assert ending(postgres) == ending(memory)


@pytest.mark.servers
def test_a_writer_leaves_a_free_turn_alone_while_another_writes_its_cities_early(postgres):
    rehearsing, may_finish = Event(), Event()

    def writes_early(pause=lambda: None):
        rehearsals = []

        def rehearsal(transaction):
            rehearsals.append(pause())
            return postgres.writer.fold(transaction, [])

        with postgres.store.transaction(["city"], rehearsal):
            return bool(rehearsals)

    with ThreadPoolExecutor() as threads:
        with postgres.store.transaction(["city"]):
            slow = threads.submit(writes_early, lambda: (rehearsing.set(), may_finish.wait(60)))
            assert rehearsing.wait(60)
        beside_it = writes_early()
        may_finish.set()
    assert (slow.result(), beside_it, writes_early()) == (True, True, False)
