"""The example's service: a consumer loop, and HTTP for the operator.

Settings: EXAMPLE_DATABASE, EXAMPLE_PORT, EXAMPLE_PREFIX, EXAMPLE_CONTRACT, EXAMPLE_ENCODING,
EXAMPLE_REGISTRY_URL, and any librdkafka property as EXAMPLE_KAFKA_BOOTSTRAP_SERVERS and so on.
"""

import json
import logging
import os
import signal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from typing import Any
from urllib.parse import unquote

import psycopg
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from psycopg.rows import dict_row

from .messages import BOOK_OF_TOPIC, PREFIX, REJECTS_TOPIC, TOPIC_OF_BOOK, Entry, Rejected, Row, contract
from .rules import counters, lag, work

KAFKA: dict[str, Any] = {
    name.removeprefix("EXAMPLE_KAFKA_").lower().replace("_", "."): value
    for name, value in os.environ.items()
    if name.startswith("EXAMPLE_KAFKA_")
}
UNSEEN = """SELECT book, source_id AS "sourceId" FROM entry e WHERE NOT retired
            AND NOT EXISTS (SELECT FROM sighting s WHERE (s.book, s.source_id) = (e.book, e.source_id))"""


def connect() -> psycopg.Connection[Row]:
    return psycopg.connect(
        os.environ["EXAMPLE_DATABASE"],
        autocommit=True,
        row_factory=dict_row,
        options="-c TimeZone=UTC",
        connect_timeout=5,
    )


class Operator(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/metrics":
            lines = [f"example_{name}_total {count}\n" for name, count in counters.items()]
            lines += [f"example_lag_seconds_{part} {value}\n" for part, value in lag.items()]
            self.answer(200, "".join(lines))
        elif self.path == "/resync/unseen":
            with connect() as db:
                self.answer(200, json.dumps({"unseen": db.execute(UNSEEN).fetchall()}))
        else:
            self.answer(200 if self.path == "/ready" else 400)

    def do_POST(self) -> None:
        try:
            with connect() as db, work(db) as unit:
                match [unquote(part) for part in self.path.split("/")[1:]]:
                    case ["books", book, source_id, "archive" | "restore" as verb]:
                        unit.set_retired(book, source_id, retired=verb == "archive")
                    case ["resync", "open"]:
                        db.execute("DELETE FROM sighting")
                    case ["resync", "close"]:
                        pass  # the report is always of what was seen since the last opening
                    case _:
                        return self.answer(400)
        except Rejected as why:
            return self.answer(404 if why.reason == "unknown" else 409, why.detail)
        return self.answer(200)

    def answer(self, status: int, text: str = "") -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_request(self, *_: object, **__: object) -> None:
        pass


def prepare() -> None:
    with connect() as db, work(db):
        db.execute(Path(__file__).with_name("schema.sql").read_bytes())
    admin = AdminClient(KAFKA)
    wanted = [NewTopic(topic, 3, config={"cleanup.policy": "compact"}) for topic in TOPIC_OF_BOOK.values()]
    known = admin.list_topics(timeout=10).topics
    missing = [topic for topic in (*wanted, NewTopic(REJECTS_TOPIC, 1)) if topic.topic not in known]
    for creation in admin.create_topics(missing, request_timeout=10).values() if missing else ():
        if error := creation.exception():
            logging.warning("a topic was not created: %s", error)


def relay(db: psycopg.Connection[Row], producer: Producer) -> None:
    """Rows are deleted only if the broker took them all, so a crash sends some again, in the same order."""
    failures: list[KafkaError | None] = []
    with work(db):
        rows = db.execute("DELETE FROM to_send RETURNING *").fetchall()
        for row in sorted(rows, key=lambda row: row["id"]):
            record = Entry.load(row["record"])
            producer.produce(
                record.topic,
                record.value,
                record.key,
                headers=list(record.headers),
                on_delivery=lambda error, _: failures.append(error),
            )
        producer.flush()
        if any(failures):
            raise KafkaException(next(filter(None, failures)))


def as_record(message: Message) -> Entry:
    headers: Any = message.headers() or []
    topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
    return Entry(topic, message.key(), message.value(), headers, partition, offset)


def serve(stop: Event) -> None:
    group = {
        "group.id": f"{PREFIX}example-sync",
        "group.protocol": "consumer",
        "auto.offset.reset": "earliest",
    }
    # An offset is stored once its transaction has committed, and sent to the broker in the background.
    offsets = {"enable.auto.offset.store": False, "auto.commit.interval.ms": 20, "fetch.wait.max.ms": 50}
    consumer = Consumer(KAFKA | group | offsets)
    producer = Producer(KAFKA | {"enable.idempotence": True, "linger.ms": 0, "message.max.bytes": 2_000_000})
    consumer.subscribe(list(BOOK_OF_TOPIC))
    db, message = connect(), None
    while not stop.is_set():
        try:
            if db.closed:
                db = connect()
            message = message if message is not None else consumer.poll(0.05)
            if message is not None and not message.error():
                with work(db) as unit:
                    unit.consume(as_record(message))
                done, message = message, None
                consumer.store_offsets(done)
            message = None
            while db.execute("SELECT FROM parked WHERE next_try <= now() LIMIT 1").rowcount:
                with work(db) as unit:
                    unit.retry_one()
            if db.execute("SELECT FROM to_send LIMIT 1").rowcount:
                relay(db, producer)
        except Exception:  # R11: keep the message, and try again for ever
            logging.exception("will try again")
            db.close()  # it may have been opened while the database was read-only
            stop.wait(0.5)
    consumer.close()


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    contract()
    prepare()
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["EXAMPLE_PORT"])), Operator)
    Thread(target=server.serve_forever, daemon=True).start()
    serve(stop)


if __name__ == "__main__":
    main()
