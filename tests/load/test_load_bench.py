import pytest

from load.bench import Bench, BenchPart, draining, jdbc_sink
from load.bench.draining import OPENING_CITIES, drain, opened, write_rows
from load.bench.measurement import Incomplete, Measurement
from load.bench.sending import java_producer, locust_worker


def bench_of(**rates):
    return Bench({BenchPart[part]: [Measurement(rate, 1) for rate in each] for part, each in rates.items()})


def test_a_ratio_is_of_medians_and_needs_both_parts():
    bench = bench_of(drain=[100, 3000, 90_000], ceiling=[200, 1, 500])
    assert (bench.ratio("drain_vs_postgres_ceiling"), bench.ratio("drain_vs_jdbc_sink")) == (15, None)
    assert bench.verdict == "pass"


def test_a_short_ratio_or_unfinished_work_fails():
    assert bench_of(drain=[299], ceiling=[1000]).verdict == "fail"
    assert Bench({BenchPart.drain: []}, "a city is missing").verdict == "fail"


def filled_columns(database):
    """The number of values in each column of each table."""
    columns = database.execute(
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'"
    ).fetchall()
    return {(t, c): database.execute(f'SELECT count("{c}") FROM {t}').fetchone()[0] for t, c in columns}


@pytest.mark.servers
def test_the_ceiling_writes_what_the_sync_writes(stack):
    with opened(stack, 50) as (target, database, backlog):
        before = filled_columns(database)
        cities = [one for one in backlog if b"null" not in one.value][:20]
        draining.produce(target, cities)
        draining._run_sync(target, database, OPENING_CITIES + 20)
        synced = filled_columns(database)
        write_rows(target, database, 20)
        after = filled_columns(database)
    by_sync = {column: synced[column] - before[column] for column in before if column[0] != "outbox"}
    assert {column: after[column] - synced[column] for column in by_sync} == by_sync
    assert by_sync["journal", "value"] == after["outbox", "value"] == 20


@pytest.mark.servers
@pytest.mark.long
def test_a_drain_whose_cities_are_not_all_published_does_not_count(stack, monkeypatch):
    published = draining._published_cities
    monkeypatch.setattr(draining, "_published_cities", lambda target: list(published(target))[1:])
    with pytest.raises(Incomplete, match="499 of 500"):
        drain(stack, 100)


@pytest.mark.servers
@pytest.mark.long
@pytest.mark.parametrize("sender", [locust_worker, java_producer])
def test_both_senders_get_every_event_acknowledged(stack, sender):
    found = sender(stack, 500)
    assert (found.events, bool(found.making_seconds)) == (500, sender is locust_worker)


@pytest.mark.servers
@pytest.mark.long
def test_the_jdbc_sink_writes_every_city(stack):
    assert jdbc_sink._copy(stack, 500, 3).events == 500


@pytest.mark.servers
@pytest.mark.long
def test_two_instances_share_a_slow_table_and_publish_every_city(stack):
    assert draining.slow_drain(stack, 600, 2).events == 600
