import json
import re
import tomllib
from base64 import b64encode
from pathlib import Path

import pytest
from msgspec.structs import replace

from scenarios.dumps import read_captures
from scenarios.format.grammar import schema_text
from scenarios.loading import load_scenario
from simulator.core.envelope import read_envelope, ticks_of
from simulator.core.handbooks import DEAD_LETTER_TOPIC, ISO_CONFLICT, OUT_KIND, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.target import Codec, load_contract, load_target
from tests import strangers
from tests.strangers import CONTRACTS, dump, events, kafkaflow, message, snapshot, uuid

DRAFT = Path("target.toml")


@pytest.fixture
def init(cli):
    def run(messages, flags="", code=0):
        done = cli(f"init {dump(Path('dump.jsonl'), messages)} --json {flags}")
        assert done.code == code, done.out + done.err + (DRAFT.read_text() if DRAFT.exists() else "")
        return done

    return run


def settings():
    return tomllib.loads(DRAFT.read_text())


def as_text(node):
    if isinstance(node, dict):
        return {name: as_text(value) for name, value in node.items() if value is not None}
    return str(node)


def assert_read(messages, sent):
    capture = read_captures([dump(Path("again.jsonl"), messages)], target=DRAFT)
    read = [(one, *read_envelope(one.value)) for one in capture.messages]
    assert [
        (
            one.topic,
            one.key or str(e.id).encode(),
            str(body["MessageId"]),
            ticks_of(body["CreatedAt"]),
            as_text(payload),
        )
        for (one, body, payload), e in zip(read, sent, strict=True)
    ] == [
        (SOURCE_TOPIC[e.kind], str(e.id).encode(), e.message_id, e.ms * 10_000, as_text(e.payload))
        for e in sent
    ], DRAFT.read_text()
    return capture


def shape(node):
    if isinstance(node, dict):
        return {name: shape(value) for name, value in node.items() if value is not None}
    return type(node)


@pytest.mark.parametrize("contract", CONTRACTS, ids=lambda contract: contract.__name__)
def test_a_draft_reads_a_strangers_messages_and_writes_their_like(init, contract):
    sent = list(events(CONTRACTS[contract]))
    messages = list(map(contract, sent))
    init(messages)
    capture = assert_read(messages, sent)
    for theirs, read in zip(messages, capture.messages, strict=True):
        ours = Codec(load_contract(DRAFT)).encode(read)
        assert (ours.topic, ours.key) == (theirs.topic, theirs.key)
        assert shape(json.loads(ours.value)) == shape(json.loads(theirs.value))
        assert set(ours.headers) >= {h for h in theirs.headers if h[0] not in ("traceparent", "x-request-id")}


@pytest.mark.parametrize("contract", CONTRACTS, ids=lambda contract: contract.__name__)
def test_one_message_of_each_handbook_is_enough(init, contract):
    sent = list(events(CONTRACTS[contract]))
    messages = list(map(contract, sent))
    init(messages[::2])
    assert_read(messages, sent)


@pytest.mark.parametrize("contract", [kafkaflow, strangers.structured_cloudevents, strangers.cap])
def test_handbooks_that_were_not_seen_are_drawn_after_one_that_was(init, contract):
    sent = list(events(CONTRACTS[contract]))
    messages = list(map(contract, sent))
    guesses = init(messages[2:4]).result["guesses"]
    assert_read(messages, sent)
    lines = DRAFT.read_text().split("\n")
    assert all(lines[guess["line"] - 1].strip().startswith(guess["text"]) for guess in guesses)
    assert any(guess["text"].startswith("currency = ") for guess in guesses)


def test_a_few_broken_messages_do_not_mislead_it(init):
    sent = list(events(uuid))
    good = list(map(kafkaflow, sent))
    broken = [b"not JSON", b"[1]", b'{"Id": {"a": 1}, "Region": "x", "Name": 5}', b"[" * 5000]
    init([*(replace(one, value=value) for one in good[::2] for value in broken), *good * 3])
    assert_read(good, sent)


def test_the_syncs_own_events_are_told_from_talents(init):
    sent = list(events(uuid))
    messages = [*map(kafkaflow, sent), *map(snapshot, sent), snapshot(sent[2], "region")]
    assert init(messages).result["unseen"] == ["dead_letters"]
    published = {
        (OUT_KIND[one.topic], one.key): read_envelope(one.value)[1]
        for one in assert_read(messages, sent).outputs
    }
    at = "2026-03-04T10:01:00.0000000Z"
    assert published["country", uuid(2).encode()] == sent[1].payload | {
        "IsArchived": False,
        "LastEventAt": at,
    }
    assert published["city", uuid(3).encode()]["RegionId"] == uuid(7)
    assert published["region", uuid(7).encode()]["CountryId"] == uuid(1)


def test_events_alone_give_the_outgoing_half(init):
    result = init(list(map(snapshot, events(uuid)))).result
    assert result["unseen"] == ["incoming", "dead_letters"]
    assert settings()["topics"]["outgoing"]["region"] == "catalog.region.v1"


def spring(one):
    added = {
        "kafka_dlt-original-topic": one.topic,
        "kafka_dlt-original-partition": (0).to_bytes(4),
        "kafka_dlt-original-offset": (9).to_bytes(8),
        "kafka_dlt-exception-fqcn": "org.springframework.kafka.listener.ListenerExecutionFailedException",
        "kafka_dlt-exception-message": "Listener failed; DUPLICATE_ISO_CODE: KZ is taken",
    }
    return message(f"{one.topic}-dlt", one.key, one.value, dict(one.headers) | added)


def connect(one):
    added = {"topic": one.topic, "partition": "0", "offset": "9", "exception.message": f"{ISO_CONFLICT}: KZ"}
    added = {f"__connect.errors.{name}": text for name, text in added.items()}
    return message("parking-lot", one.key, one.value, dict(one.headers) | added)


def own_headers(one):
    added = {"x-reason": "code-taken", "x-error": "KZ is taken", "x-topic": one.topic}
    added |= {"x-partition": (0).to_bytes(4), "x-offset": (9).to_bytes(8)}
    return message("sync.rejects", one.key, one.value, dict(one.headers) | added)


def wrapper(one):
    value = {"error": {"code": "IsoConflict", "message": "KZ is taken"}, "payload": json.loads(one.value)}
    value |= {"source": {"topic": one.topic, "partition": 0, "offset": 9}}
    return message("sync.quarantine", one.key, value)


def wrapper_in_base64(one):
    value = {"reason": "iso_clash", "topic": one.topic, "partition": 0, "offset": "9"}
    value |= {"key": b64encode(one.key).decode(), "value": b64encode(one.value).decode()}
    return message("sync.dlq", None, value)


@pytest.mark.parametrize("letter_of", [spring, connect, own_headers, wrapper, wrapper_in_base64])
@pytest.mark.parametrize("alone", [False, True], ids=["with-inputs", "alone"])
def test_the_layout_of_dead_letters_is_found(init, letter_of, alone):
    sent = list(events(uuid))
    messages = list(map(strangers.masstransit_envelope, sent))
    letter = letter_of(messages[0])
    foreign = message("billing.dlq", "1", {"sum": 1}, {"error-code": "LATE", "source-topic": "billing"})
    init([letter] if alone else [*messages, letter, foreign])
    read = Codec(load_contract(DRAFT)).decode(letter)
    assert (read.topic, read.key) == (DEAD_LETTER_TOPIC, sent[0].id.encode())
    assert [
        read.header(name) for name in ("ErrorCode", "SourceTopic", "SourcePartition", "SourceOffset")
    ] == [
        ISO_CONFLICT,
        SOURCE_TOPIC["country"],
        "0",
        "9",
    ]
    assert read_envelope(read.value)[1] == sent[0].payload


def test_our_own_format_needs_no_template_even_in_hostile_traffic(cli):
    assert cli("simulate --to dump.jsonl --events 300 --profile hostile --seed 3").code == 0
    assert cli("init dump.jsonl").code == 0
    drafted = read_captures([Path("dump.jsonl")], target=DRAFT).messages
    assert drafted == read_captures([Path("dump.jsonl")]).messages, DRAFT.read_text()


def test_a_draft_replays(init, cli):
    init(list(map(strangers.debezium_rows, events(int))))
    replica = cli("replay dump.jsonl --contract target.toml --json").result["replica"]
    assert [(row["Id"], row["Name"], row["CountryId"]) for row in replica["regions"]] == [
        ("7", "Жамбыл", "1")
    ]
    assert sorted(row["Numeric"] for row in replica["countries"]) == ["008", "398"]


def test_a_dump_is_shrunk_through_its_draft(init, cli):
    sent = list(events(uuid))
    init([kafkaflow(e) for e in sent if e.kind != "country"])
    assert cli("shrink dump.jsonl --contract target.toml --code country-not-found --to few.yaml").code == 0
    assert len(load_scenario(Path("few.yaml")).messages) == 1


def test_a_dump_that_names_no_topic_is_told_by_its_fields(cli):
    messages = [strangers.structured_cloudevents(e) for e in events(uuid) if e.kind == "currency"]
    Path("out.txt").write_bytes(b"".join(b"Offset:1\t%s\n" % one.value for one in messages))
    assert [found["setting"] for found in cli("init out.txt --json").result["topics"]] == [
        "topics.incoming.currency"
    ]
    assert cli("init out.txt --topic hr.money --to named.toml").code == 0
    assert tomllib.loads(Path("named.toml").read_text())["topics"]["incoming"] == {"currency": "hr.money"}


def test_of_two_environments_one_is_chosen_aloud(init, cli):
    messages = [
        replace(one, topic=f"{env}.{one.topic}")
        for env in ("dev", "qa")
        for one in map(kafkaflow, events(uuid))
    ]
    assert "--topic-prefix" in init(messages).err
    assert 'city = "dev.Hr.Cities"  # guess: it could also be qa.Hr.Cities' in DRAFT.read_text()
    DRAFT.unlink()
    init(messages, "--topic-prefix qa.")
    assert settings()["topics"]["incoming"]["city"] == "qa.Hr.Cities"


def test_a_topics_role_can_be_given(init):
    init([replace(kafkaflow(next(events(uuid))), topic="hr.retry")], "--topic incoming.country=hr.retry")
    assert settings()["topics"]["incoming"] == {"country": "hr.retry"}


def test_what_is_needed_and_not_there_is_said_and_never_passes(init):
    messages = [message(f"hr.{e.plural}", e.id, e.payload, None, e.ms) for e in events(uuid)]
    result = init(messages, code=3).result
    assert "found no MessageId in the incoming country" in result["problems"]
    assert any("<MessageId>" in guess["text"] and "NOT FOUND" in guess["why"] for guess in result["guesses"])


@pytest.mark.parametrize(
    ("messages", "flags", "said"),
    [
        ([], "", "found no message in dump.jsonl"),
        ([message("orders", "1", {"sum": 1})], "", "no topic looks like a handbook's"),
        ([message("hr.cities", "1", {})], "--topic incoming.town=x", "unknown role"),
        ([message("hr.cities", "1", {})], "--topic incoming.city=hr.citeis", "no dump names this topic"),
    ],
)
def test_with_nothing_to_go_by_nothing_is_written(init, messages, flags, said):
    assert said in init(messages, flags, code=2).err
    assert not DRAFT.exists()


def test_values_that_need_a_registry_are_named(init):
    done = init([message("hr.cities", "1", b"\0\0\0\0\7\x0cTirana")], code=3)
    assert "--registry" in done.err


def test_a_header_is_copied_only_if_it_says_what_the_message_is(init):
    def dressed(e):
        one, secret = kafkaflow(e), {"x-tenant-pin": "hunter2", "x-route": f"hunter2:{e.id}"}
        value = json.loads(one.value) | {"Headers": {"Tenant": "hunter2"}}
        return message(one.topic, one.key, value, secret | {"content-type": "text/json"}, one.timestamp)

    done = init(list(map(dressed, events(CONTRACTS[kafkaflow]))))
    assert "hunter2" not in DRAFT.read_text() + done.out + done.err
    assert settings()["messages"]["incoming"]["headers"]["content-type"] == "text/json"
    assert any("x-tenant-pin" in guess["text"] for guess in done.result["guesses"])


def test_no_secret_is_copied(init):
    secrets = ["hunter2", "s3cr3t", "opensesame", "AKIA4XQ7ZP2M9WT1LC8B", "anna@corp.example", "Anna Smith"]
    messages = []
    for e in events(uuid):
        one = kafkaflow(e)
        headers = {"Authorization": "Basic hunter2", "X-Api-Key": "s3cr3t", "X-Client": secrets[3]}
        more = {
            "Db": "postgres://hr:opensesame@db/hr",
            "Login": {"Password": "hunter2"},
            "Editor": secrets[4],
        }
        more |= {"Comment": f"{secrets[5]} {e.number}"}
        messages.append(message(one.topic, one.key, json.loads(one.value) | more, headers, one.timestamp))
    done = init(messages, "--registry https://hr:opensesame@registry.example")
    assert [secret for secret in secrets if secret in DRAFT.read_text() + done.out + done.err] == []
    assert settings()["format"]["registry"] == {"url": "${REGISTRY_URL}"}


def test_a_messages_text_stays_text(init):
    odd = "it's '''<b> # \"x\" \\ ${HOME} {port} <Name>\n\x1b[2J\x7f"
    e = next(events(uuid))
    one = kafkaflow(e)
    header = odd.partition("\n")[0]  # with control characters it would be taken for binary
    init(
        [
            message(
                one.topic, one.key, json.loads(one.value) | {odd: odd}, {"a b\"' type": header}, one.timestamp
            )
        ]
    )
    assert DRAFT.read_text().replace("\n", "").isprintable()
    codec = Codec(load_contract(DRAFT))
    written = codec.encode(codec.decode(one))
    assert (json.loads(written.value)[odd], written.header("a b\"' type")) == (odd, header)


def test_no_file_is_destroyed(cli):
    schema = Path("scenario.schema.json")
    schema.write_text("ours")
    assert cli("init").code == 0
    assert json.loads(schema.read_text()) == json.loads(schema_text())
    DRAFT.write_text("mine")
    done = cli("init")
    assert (done.code, DRAFT.read_text(), "--to" in done.err) == (2, "mine", True)
    assert cli("init --to other.toml").code == 0
    assert [file.read_text() for file in Path().glob("*.bak*")] == ["ours"]


def test_every_stub_is_a_setting_that_loads(cli):
    assert cli("init").out.endswith("synclab signoff --target target.toml\n")
    without_kafka = re.sub(r"#\[kafka\]\n(#\S.*\n)+", "", DRAFT.read_text())
    DRAFT.write_text(re.sub(r"^#(?=\S)", "", without_kafka, flags=re.M))
    target = load_target(DRAFT)
    assert (target.starts, set(target.blind)) == (True, {"groups"})


@pytest.mark.parametrize("contract", CONTRACTS, ids=lambda contract: contract.__name__)
def test_fields_with_no_slot_are_drafted_as_absent_and_marked(init, contract):
    init(list(map(contract, events(CONTRACTS[contract]))))
    drafted = load_contract(DRAFT).contract
    assert [why for each in drafted.left_out.values() for why in each if "write `absent" in why] == []
    marked = re.findall(r"(?m)^absent = (.*)  # guess: ", DRAFT.read_text())
    assert [name for line in marked for name in json.loads(line)] == drafted.unsent


def countries(envelope):
    rows = [("fj", "Fiji", "FJ"), ("to", "Tonga", "TO"), ("fj", "Viti", "FJ"), ("ws", "Samoa", "WS")]
    values = (
        envelope(at, dict(zip(("id", "name", "iso2"), row, strict=True))) for at, row in enumerate(rows)
    )
    return [
        Message(
            SOURCE_TOPIC["country"],
            row[0].encode(),
            json.dumps(value).encode(),
            (),
            0,
            at,
            1_772_359_200_000 + at,
        )
        for at, (row, value) in enumerate(zip(rows, values, strict=True))
    ]


@pytest.mark.parametrize("repeating", ["lsn", "sequence", "batch_id"])
def test_what_the_transport_numbers_is_no_code_and_what_repeats_is_no_message_id(init, repeating):
    def change(at, row):
        source = {
            "txId": 240 + at,
            "partition": at,
            repeating: 9000 + at // 2,
            "ts_ms": 1_772_359_200_000 + at,
        }
        return {"after": row, "source": source, "nonce": f"n{at}"}

    init(countries(change))
    draft = DRAFT.read_text()
    assert ('"txId": 240' in draft, f'"{repeating}": 9000' in draft) == (True, True), draft
    assert ('"partition": 0' in draft, '"nonce": "<MessageId>"' in draft) == (True, True), draft


@pytest.mark.parametrize("spelled", [str, int])
@pytest.mark.parametrize("scale", [1, 1000, 10**6])
def test_a_time_in_digits_is_sent_as_text_if_it_came_so(init, spelled, scale):
    messages = countries(
        lambda at, row: {"eventId": f"e{at}", "sentAt": spelled((1_772_359_200 + at) * scale), "data": row}
    )
    init(messages)
    [read, *_] = read_captures([Path("dump.jsonl")], target=DRAFT).messages
    assert json.loads(Codec(load_contract(DRAFT)).encode(read).value)["sentAt"] == spelled(
        1_772_359_200 * scale
    )
