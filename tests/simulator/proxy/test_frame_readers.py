"""The readers with no socket: what each driver sends, cut anywhere."""

from datetime import timedelta
from itertools import pairwise
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kio.index import load_request_schema, load_response_schema
from kio.schema.errors import ErrorCode

from simulator.proxy import kafka
from simulator.proxy.kafka import Clients, KafkaReader, read_frame, write_frame
from simulator.proxy.postgres import PostgresReader, frame
from simulator.proxy.sql import statements_in

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
CUTS = st.lists(st.integers(1, 40), min_size=1, max_size=8)
BROKER = ("127.0.0.1", 9092)
GREETING = (17).to_bytes(4) + (196608).to_bytes(4) + b"user\0me\0\0"
ASKS_FOR_TLS = (8).to_bytes(4) + (80877103).to_bytes(4)
SYNC, DESCRIBE = frame(b"S"), frame(b"D", b"P\0")
IDLE, BUSY = frame(b"Z", b"I"), frame(b"Z", b"T")


def query(sql):
    return frame(b"Q", sql.encode() + b"\0")


def parse(sql, name=""):
    return frame(b"P", f"{name}\0{sql}\0\0\0".encode())


def run(name=""):
    return frame(b"B", f"\0{name}\0".encode() + bytes(6)) + DESCRIBE + frame(b"E", bytes(5))


def done(*tags):
    return b"".join(frame(b"2") + frame(b"C", tag.encode() + b"\0") for tag in tags)


CITY, EVENT = "INSERT INTO cities VALUES ($1)", 'insert into "Pin"."Outbox" (k) values ($1)'
BOTH = ["insert into cities", "insert into Outbox", "commit of Outbox + cities"]
# Each turn of the client's, with the server's answer; and then the points.
DRIVERS = {
    "JDBC": (
        [
            (parse("BEGIN") + run() + parse(CITY) + run() + SYNC, done("BEGIN", "INSERT 0 1") + BUSY),
            (parse(EVENT, "S_1") + run("S_1") + SYNC, done("INSERT 0 10") + BUSY),
            (parse("COMMIT", "S_2") + run("S_2") + SYNC, done("COMMIT") + IDLE),
            (parse("BEGIN") + run() + run("S_1") + SYNC, done("BEGIN", "INSERT 0 1") + BUSY),
            (run("S_2") + SYNC, done("COMMIT") + IDLE),
        ],
        [*BOTH, "insert into Outbox", "commit of Outbox"],
    ),
    "Npgsql, which sends BEGIN ahead of the first batch": (
        [
            (query("DISCARD ALL"), done("DISCARD ALL") + IDLE),
            (
                query("BEGIN TRANSACTION ISOLATION LEVEL READ COMMITTED")
                + (parse(CITY) + run() + parse(EVENT) + run() + SYNC),
                done("BEGIN") + BUSY + done("INSERT 0 1", "INSERT 0 1") + BUSY,
            ),
            (query("SAVEPOINT s"), done("SAVEPOINT") + BUSY),
            (query("ROLLBACK TO SAVEPOINT s"), done("ROLLBACK") + BUSY),
            (query("COMMIT"), done("COMMIT") + IDLE),
        ],
        BOTH,
    ),
    "a batch of pgx, in no transaction": (
        [
            (parse(CITY, "a") + parse(EVENT, "b") + SYNC, frame(b"1") * 2 + IDLE),
            (run("a") + run("b") + SYNC, done("INSERT 0 1", "INSERT 0 1") + IDLE),
        ],
        BOTH,
    ),
    "a pipeline with two transactions": (
        [
            (
                b"".join(parse(sql) + run() for sql in ("BEGIN", CITY, "COMMIT", "BEGIN", EVENT, "END"))
                + SYNC,
                done("BEGIN", "INSERT 0 1", "COMMIT", "BEGIN", "INSERT 0 1", "COMMIT") + IDLE,
            )
        ],
        ["insert into cities", "commit of cities", "insert into Outbox", "commit of Outbox"],
    ),
    "psycopg2, with values in the text": (
        [(query("UPDATE cities SET name = 'a; DELETE FROM x' WHERE id = 7"), done("UPDATE 1") + IDLE)],
        ["commit of cities"],
    ),
    "COPY by a Query": (
        [
            (query("COPY cities FROM STDIN"), frame(b"G", bytes(3))),
            (frame(b"d", b"1\n") + frame(b"c"), done("COPY 1") + IDLE),
        ],
        ["copy cities", "commit of cities"],
    ),
    "COPY by an Execute, whose first Sync is ignored": (
        [
            (parse("copy cities from stdin binary") + run() + SYNC, frame(b"G", bytes(3))),
            (frame(b"d", b"1\n") + frame(b"c") + SYNC, done("COPY 1") + IDLE),
        ],
        ["copy cities", "commit of cities"],
    ),
    "a function of the sync's own": (
        [(parse("SELECT apply_city($1), now()") + run() + SYNC, done("SELECT 1") + IDLE)],
        ["call apply_city()", "commit of apply_city()"],
    ),
    "PREPARE in SQL": (
        [
            (query("PREPARE p (text) AS DELETE FROM waiting WHERE id = $1"), done("PREPARE") + IDLE),
            (query("EXECUTE p ('a')"), done("DELETE 1") + IDLE),
        ],
        ["commit of waiting"],
    ),
    "polls, reads, and transactions that fail or are rolled back": (
        [
            (query("DELETE FROM outbox RETURNING *"), done("DELETE 0") + IDLE),
            (query("SELECT oid FROM pg_type"), done("SELECT 9") + IDLE),
            (
                query("BEGIN; SELECT FROM cities FOR UPDATE; COMMIT"),
                done("BEGIN", "SELECT 1", "COMMIT") + IDLE,
            ),
            (query(f"BEGIN; {CITY}; ROLLBACK"), done("BEGIN", "INSERT 0 1", "ROLLBACK") + IDLE),
            (parse(CITY) + run() + parse(EVENT) + run() + SYNC, frame(b"E", b"C23505\0\0") + IDLE),
        ],
        ["select from cities", "insert into cities"],
    ),
}


def pieces(data, cuts):
    ends = [0]
    while ends[-1] < len(data):
        ends.append(ends[-1] + cuts[len(ends) % len(cuts)])
    return [data[start:end] for start, end in pairwise(ends)]


def converse(make_reader, turns, cuts=(1 << 20,)):
    """The points that passed, and what the server and the client got."""
    passed = []
    reader = make_reader(lambda request: passed.extend(it.name for it in request.points if request.worked))
    up = down = b""
    for asked, answered in [*turns, (None, None)]:
        for piece in [b""] if asked is None else pieces(asked, cuts):
            up += b"".join(request.data for request in reader.requests(piece))
        down += b"".join(map(reader.answers, [b""] if answered is None else pieces(answered, cuts)))
    return passed, up, down, reader.unread


def unchanged(turns):
    return tuple(b"".join(side) for side in zip(*turns, strict=True))


def postgres(answered):
    return PostgresReader(answered, {"apply_city"})


@pytest.mark.parametrize("driver", DRIVERS)
@seeded
@given(CUTS)
def test_any_split_of_postgres_bytes_gives_the_same_points(driver, cuts):
    turns, points = DRIVERS[driver]
    turns = [(ASKS_FOR_TLS, b"N"), (GREETING, frame(b"R", bytes(4)) + IDLE), *turns]
    assert converse(postgres, turns, cuts) == (points, *unchanged(turns), "")


@pytest.mark.parametrize(
    ("sql", "name", "writes"),
    [
        ("INSERT INTO a (x) VALUES (1) ON CONFLICT (x) DO UPDATE SET x = 2", "insert into a", ("a",)),
        ("select * from public.a for no key update skip locked", "select from a", ()),
        ("WITH m AS (UPDATE ONLY a SET x=1 RETURNING *) DELETE FROM s.b USING m", "update a", ("a", "b")),
        (
            "/* update x */ MERGE INTO a USING b ON true WHEN MATCHED THEN UPDATE SET x = 1",
            "merge into a",
            ("a",),
        ),
        ("SELECT $$ delete from a $$, E'\\' update b' FROM unnest($1) -- insert into c", "", ()),
        ("CREATE TABLE a (b int REFERENCES c ON UPDATE CASCADE)", "", ()),
        ("COPY a TO STDOUT", "", ()),
        ("SELECT extract(epoch FROM at), trim(BOTH FROM name) FROM a", "select from a", ()),
        ("WITH w AS (DELETE FROM a WHERE false) SELECT * FROM b", "select from a", ()),
        ("CALL pin.apply($1)", "call apply", ("apply",)),
    ],
)
def test_a_statement_is_named_by_its_key_words_alone(sql, name, writes):
    ((found),) = statements_in(sql)
    assert (found.name, found.writes) == (name, writes)


def test_an_encrypted_connection_passes_unchanged_and_is_told_of():
    turns = [(ASKS_FOR_TLS, b"S"), (b"\x16\x03\x01" + query(CITY), b"\x16\x03\x03" + done("INSERT 0 1"))]
    *seen, unread = converse(postgres, turns)
    assert seen == [[], *unchanged(turns)]
    assert "encrypted" in unread


TOPIC_ID = UUID(int=7)
NO_TIME = {"throttle_time": timedelta(0), "timeout": timedelta(seconds=1), "error_code": ErrorCode.none}
PARTITION = {"index": 1, "partition_index": 1, "records": b"x", "base_offset": 0, "record_errors": ()}


def exchange(key, version, number, error=ErrorCode.none, offset=5, **more):
    """A request and its answer. Each takes the values that its version has."""
    partitions = [PARTITION | {"committed_offset": offset, "committed_metadata": "", "error_code": error}]
    topic = {"name": "run.cities", "topic_id": TOPIC_ID, "error_code": error, "partitions": partitions}
    topics = [topic | {"partition_data": partitions, "partition_responses": partitions}]
    values = NO_TIME | dict.fromkeys(("topics", "topic_data", "responses"), topics)
    values |= {"acks": -1, "group_id": "g", "transactional_id": "t", "producer_id": 1, "producer_epoch": 0}
    values |= {"committed": True, "generation_id": 1, "member_id": "m"} | more
    schemas = load_request_schema(key, version), load_response_schema(key, version)
    return tuple(write_frame(schema, number, values) for schema in schemas)


def metadata(port):
    topics = [{"name": "run.cities", "topic_id": TOPIC_ID, "partitions": ()} | NO_TIME]
    brokers = [{"node_id": 1, "host": BROKER[0], "port": port}]
    answer = {"topics": topics, "brokers": brokers} | NO_TIME
    return (
        write_frame(
            load_request_schema(kafka.METADATA, 12),
            0,
            {"topics": None, "include_topic_authorized_operations": False},
        ),
        write_frame(load_response_schema(kafka.METADATA, 12), 0, answer),
    )


def kafka_reader(answered):
    return KafkaReader(BROKER, 20001, Clients("run."), answered)


@seeded
@given(CUTS, st.integers(3, 13), st.integers(2, 10), st.integers(0, 5))
def test_any_split_of_kafka_bytes_gives_the_same_points_in_every_version(cuts, produce, commit, end):
    turns = [
        exchange(kafka.PRODUCE, produce, 1),
        exchange(kafka.PRODUCE, produce, 2, ErrorCode.not_enough_replicas),
        exchange(kafka.END_TXN, end, 3, committed=False),
        exchange(kafka.TXN_OFFSET_COMMIT, end, 4),
        exchange(kafka.END_TXN, end, 5),
        exchange(kafka.OFFSET_COMMIT, commit, 6),  # a timer's, which moves nothing
        exchange(kafka.OFFSET_COMMIT, commit, 7, offset=6),
        (exchange(kafka.PRODUCE, produce, 8, acks=0)[0], b""),
    ]
    points = ["produce to cities", "offset commit", "end of a Kafka transaction", "offset commit"]
    assert converse(kafka_reader, [metadata(BROKER[1]), *turns], cuts) == (
        [*points, "produce to cities"],
        *unchanged([metadata(20001), *turns]),
        "",
    )


@pytest.mark.parametrize(
    ("key", "version"),
    [(0, 3), (0, 9), (0, 13), (8, 2), (8, 9), (8, 10), (26, 0), (26, 5), (28, 3)],
)
def test_a_refused_request_never_reaches_kafka_and_is_answered_in_its_own_version(key, version):
    reader = kafka_reader(lambda _: None)
    (request,) = reader.requests(exchange(key, version, 41)[0])
    sent = reader.refuse(request, "REQUEST_TIMED_OUT")
    assert read_frame(load_request_schema(kafka.API_VERSIONS, 0), sent)
    answer = reader.answers((6).to_bytes(4) + sent[8:12] + bytes(2))
    assert int.from_bytes(answer[4:8]) == 41
    assert "request_timed_out" in repr(read_frame(load_response_schema(key, version), answer))
    assert request.worked is False


def test_a_version_that_is_not_known_passes_unchanged_and_is_told_of():
    asked, answered = exchange(kafka.PRODUCE, 13, 1)
    turns = [(asked[:6] + (99).to_bytes(2) + asked[8:], answered)]
    assert converse(kafka_reader, turns) == ([], *unchanged(turns), "version 99 of Kafka's request 0")


NOISE = st.binary(max_size=60)
POSTGRES_NOISE = NOISE | st.builds(frame, st.sampled_from([bytes([it]) for it in b"BCEPQSZcf"]), NOISE)
KAFKA_NOISE = NOISE | st.builds(
    lambda key, version, body: (len(body) + 4).to_bytes(4) + key.to_bytes(2) + version.to_bytes(2) + body,
    st.sampled_from([0, 3, 8, 11, 12, 26, 28, 68]),
    st.integers(0, 13),
    NOISE,
)


@pytest.mark.parametrize(
    ("make_reader", "noise", "opening"),
    [(postgres, POSTGRES_NOISE, GREETING), (postgres, NOISE, b""), (kafka_reader, KAFKA_NOISE, b"")],
)
@settings(seeded, max_examples=150)
@given(data=st.data())
def test_what_cannot_be_read_passes_unchanged(make_reader, noise, opening, data):
    turns = [(opening, b""), *data.draw(st.lists(st.tuples(noise, noise), max_size=6))]
    assert converse(make_reader, turns, data.draw(CUTS))[1:3] == unchanged(turns)
