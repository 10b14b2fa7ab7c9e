"""Every export format, clean and as it really arrives, gives the same messages."""

import gzip
import json
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from scenarios.dumps import read_captures
from simulator.core.errors import InputError, UserError
from simulator.core.handbooks import CONTACTS_TOPIC, DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.kcat import kcat_line
from simulator.core.messages import Message
from simulator.core.ticks import format_ticks

COUNTRIES, CITIES = SOURCE_TOPIC["country"], SOURCE_TOPIC["city"]
T = 1_772_362_800_000


def body(id, name):
    envelope = {"MessageId": f"m-{id}", "CreatedAt": "2026-03-01T10:00:01Z"}
    return json.dumps(envelope | {"Payload": {"Id": id, "Name": name}}, ensure_ascii=False).encode()


MESSAGES = [
    Message(COUNTRIES, b"ru", body("ru", "Россия"), (("trace", b"a, b"), ("n", b"1")), 1, 7, T),
    Message(COUNTRIES, b"ru", None, (), 1, 8, T + 1),
    Message(COUNTRIES, None, body("kz", "Казахстан"), (), 2, 0, T + 2),
    Message(COUNTRIES, b"no", body("no", "Норвегия"), (), 0, 3, T + 3),
]


def string(value):
    return None if value is None else value.decode()


def kcat(messages):
    lines = []
    for m in messages:
        fields = {"topic": m.topic, "partition": m.partition, "offset": m.offset, "tstype": "create"}
        fields |= {"ts": m.timestamp, "broker": 1, "key": string(m.key), "payload": string(m.value)}
        if m.headers:
            fields["headers"] = [part for name, value in m.headers for part in (name, string(value))]
        lines.append(json.dumps(fields, ensure_ascii=False) + "\n")
    return "".join(lines)


def rpk(messages):
    objects = []
    for m in messages:
        headers = [{"key": name, "value": string(value)} for name, value in m.headers]
        fields = {"topic": m.topic, "key": string(m.key), "value": string(m.value), "headers": headers}
        fields |= {"timestamp": m.timestamp, "partition": m.partition, "offset": m.offset}
        objects.append({name: value for name, value in fields.items() if value})
    return "".join(json.dumps(fields, indent=2, ensure_ascii=False) + "\n" for fields in objects)


def console(messages, parts="tpohk"):
    lines = []
    for m in messages:
        columns = {
            "t": f"CreateTime:{m.timestamp}",
            "p": f"Partition:{m.partition}",
            "o": f"Offset:{m.offset}",
            "h": ",".join(f"{name}:{string(value)}" for name, value in m.headers) or "NO_HEADERS",
            "k": string(m.key) or "null",
        }
        lines.append("\t".join([*(columns[part] for part in parts), string(m.value) or "null"]) + "\n")
    return "".join(lines)


def kafbat(messages):
    objects = []
    for m in messages:
        fields = {
            "Value": string(m.value),
            "Offset": m.offset,
            "Key": string(m.key),
            "Partition": m.partition,
        }
        fields["Headers"] = {name: string(value) for name, value in m.headers}
        fields["Timestamp"] = format_ticks(m.timestamp * 10_000)
        objects.append({name: value for name, value in fields.items() if value is not None})
    return "".join(json.dumps(fields, indent="\t", ensure_ascii=False) + "\n" for fields in objects)


def redpanda(messages):
    def part(value, payload):
        return {"payload": payload, "isPayloadNull": value is None, "size": len(value or b"")}

    objects = [
        {
            "partitionID": m.partition,
            "offset": m.offset,
            "timestamp": m.timestamp,
            "headers": [{"key": n, "value": part(v, json.dumps(string(v)))} for n, v in m.headers],
            "key": part(m.key, string(m.key)),
            "value": part(m.value, json.loads(m.value or "null")),
        }
        for m in messages
    ]
    return json.dumps(objects, indent=4, ensure_ascii=False) + "\n"


def akhq(messages):
    objects = [
        {"partition": m.partition, "offset": m.offset, "timestamp": m.timestamp / 1000, "valueSchemaId": None}
        | {"headers": [{"key": name, "value": string(value)} for name, value in m.headers]}
        | {"key": string(m.key), "value": string(m.value)}
        for m in messages
    ]
    return json.dumps(objects, indent=2, ensure_ascii=False) + "\n"


each_format = pytest.mark.parametrize("export", [kcat, rpk, console, kafbat, redpanda, akhq])


@each_format
@pytest.mark.parametrize(
    "saved",
    [
        lambda dump: dump,
        lambda dump: "\ufeff" + dump.replace("\n", "\r\n"),
        lambda dump: "\n\n" + dump.replace("\n", "\n\n"),
        lambda dump: dump.rstrip("\n"),
        lambda dump: gzip.compress(dump.encode()),
    ],
    ids=["clean", "bom-crlf", "blank-lines", "no-last-newline", "gzip"],
)
def test_each_export_gives_the_messages(read, export, saved):
    assert read(saved(export(MESSAGES))).messages == MESSAGES


@each_format
def test_title_and_log_lines_are_skipped_with_a_note(read, export):
    log = "[2026-03-01 10:00:00,123] WARN [Consumer clientId=c] Error: {x=UNKNOWN}\n% Reached end of topic\n"
    dump = "Incident 17, countries\n" + export(MESSAGES[:2]) + log + export(MESSAGES[2:])
    capture = read(dump + "Processed a total of 4 messages\n")
    assert capture.messages == MESSAGES
    assert "skipped 4 lines" in capture.notes[-1]


@each_format
@pytest.mark.parametrize("size", [400, 701])
def test_a_dump_that_is_read_in_pieces_gives_the_same_messages_and_lines(read, export, size, monkeypatch):
    many = [
        replace(m, offset=m.offset + 10 * n, timestamp=m.timestamp + 9 * n)
        for n in range(9)
        for m in MESSAGES
    ]
    dump = export(many[:20]) + "% a log line\n" + export(many[20:])
    whole = read(dump.replace("\n", "\r\n"))
    monkeypatch.setattr("scenarios.dumps.text.BLOCK_BYTES", size)
    monkeypatch.setattr("scenarios.dumps.console_dumps._LINES_A_PIECE", 5)
    in_pieces = read(dump.replace("\n", "\r\n"))
    assert (in_pieces.messages, in_pieces.notes) == (many, whole.notes)
    assert f"(line {export(many[:20]).count(chr(10)) + 1})" in whole.notes[-1]


@each_format
def test_a_file_cut_anywhere_in_its_last_message_gives_the_others_and_a_note(read, export):
    whole = export(MESSAGES).encode()
    start = len(export(MESSAGES[:3]).encode())
    for end in range(start + 1, whole.rindex(b"}")):
        capture = read(whole[:end])
        assert capture.messages == MESSAGES[:3], whole[start:end]
        assert any("cut off" in note for note in capture.notes), whole[start:end]


@each_format
def test_another_encoding_is_read_only_when_named(read, export):
    for encoding in ("cp1251", "utf-16"):
        dump = export(MESSAGES).encode(encoding)
        assert read(dump, encoding=encoding).messages == MESSAGES
        with pytest.raises(InputError, match=r"dump0.txt:\d+: .*--encoding"):
            read(dump)


@each_format
def test_overlapping_dumps_give_each_message_once_in_order(read, export):
    capture = read(export(MESSAGES[:0:-1]), kcat(MESSAGES[:3]))
    assert capture.messages == MESSAGES
    assert any("2 duplicates" in note for note in capture.notes)


def test_dumps_without_offsets_overlap_but_a_repeat_within_one_is_kept(read):
    a, _, b, c = MESSAGES
    capture = read(console([a, a, b], ""), console([a, b, c], ""))
    assert [m.value for m in capture.messages] == [a.value, a.value, b.value, c.value]


@pytest.mark.parametrize("parts", ["tk", ""])
def test_a_dump_without_offsets_overlaps_one_that_has_them(read, parts):
    a, _, b, c = MESSAGES
    for dumps in ([kcat([a, b]), console([a, b, b, c], parts)], [console([a, b, b, c], parts), kcat([a, b])]):
        capture = read(*dumps)
        assert sorted(m.value for m in capture.messages) == sorted(m.value for m in (a, b, b, c))
        assert any("2 duplicates" in note for note in capture.notes)


def test_different_messages_at_one_offset_are_both_kept(read):
    capture = read(kcat([MESSAGES[0], replace(MESSAGES[0], value=body("ru", "Russia"))]))
    assert len(capture.messages) == 2
    assert "a different message" in capture.notes[-1]


def test_files_merge_by_time_but_a_partition_keeps_its_order(read):
    def at(topic, partition, offset, time):
        return Message(topic, b"k", b"{}", (), partition, offset, T + time)

    countries = [at(COUNTRIES, 0, 0, 5), at(COUNTRIES, 0, 1, 1), at(COUNTRIES, 1, 0, 3)]
    cities = [at(CITIES, 0, 0, 4), at(CITIES, 0, 1, 9)]
    merged = read(kcat(cities), kcat(countries), topic=None).messages
    assert [m.timestamp - T for m in merged] == [3, 4, 5, 1, 9]


@pytest.mark.parametrize("mask", range(32))
def test_the_console_consumer_with_any_of_its_parts(read, mask):
    parts = "".join(part for bit, part in enumerate("tpohk") if mask >> bit & 1)
    absent = {"t": {"timestamp": None}, "p": {"partition": -1}, "o": {"offset": -1}}
    absent |= {"h": {"headers": ()}, "k": {"key": None}}
    changes = {name: value for part in absent if part not in parts for name, value in absent[part].items()}
    assert read(console(MESSAGES, parts)).messages == [replace(m, **changes) for m in MESSAGES]


@pytest.mark.parametrize("parts", ["", "k", "tpohk"])
@pytest.mark.parametrize("indent", [2, "\t"])
def test_a_console_value_may_span_lines(read, parts, indent):
    pretty = replace(MESSAGES[0], value=json.dumps(json.loads(MESSAGES[0].value), indent=indent).encode())
    messages = [pretty, *MESSAGES[1:]]
    assert [m.value for m in read(console(messages, parts)).messages] == [m.value for m in messages]


def test_a_broken_last_value_with_its_line_end_is_kept_with_a_note(read):
    capture = read(console(MESSAGES)[:-10] + "\n")
    assert len(capture.messages) == len(MESSAGES)
    assert "if it was cut off" in capture.notes[0]


def test_a_column_that_could_be_key_or_headers_needs_format(read):
    dump = f"trace:1\t{body('a', 'A').decode()}\n"
    with pytest.raises(InputError, match="--format console-key"):
        read(dump)
    assert read(dump, format="console-key").messages[0].key == b"trace:1"
    assert read(dump, format="console-headers").messages[0].headers == (("trace", b"1"),)


def test_bare_text_among_bare_values_needs_format(read):
    dump = console(MESSAGES[:1], "") + "not json\n"
    with pytest.raises(InputError, match=r"dump0.txt:2: .*--format console"):
        read(dump)
    assert read(dump, format="console").messages[1].value == b"not json"


def test_redpanda_raw_data_wins_and_an_export_without_the_bytes_is_refused(read):
    value = {"payload": "x", "encoding": "binary"}
    exported = {"partitionID": 0, "offset": 0, "value": value}
    with pytest.raises(InputError, match="Include raw data"):
        read(json.dumps([exported]))
    value["rawPayload"] = b64encode(b"\xff").decode()
    assert read(json.dumps([exported])).messages[0].value == b"\xff"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (kcat(MESSAGES[:1])[:90], "broken JSON"),
        (kcat(MESSAGES[:1])[40:-1], "looks like a message"),
        ("pod-1 | " + kcat(MESSAGES[:1])[:-1], "looks like a message"),
        ('{"topic": "t", "offset": "seven", "payload": "x"}', "offset: expected `int`"),
        ('{"topic": "t", "headers": ["a"], "payload": "x"}', "headers: expected names and values"),
        ('{"topic": "t", "ts": "noon", "payload": "x"}', "ts: 'noon' is neither"),
        ('{"topic": "t", "ts": 1}', "payload: missing"),
        ('{"topic": "t", "Key": "a", "payload": "x"}', "Key: expected this field to be spelt key"),
        ('{"topic": "t", "timestamp": 1, "value_size": 9}', "--meta-only"),
        ('{"offset": 1, "body": "x"}', "no known export format"),
        ('{"synclab_capture": 2}', "reads version 1"),
        ('{"a":' * 100_000, "too deep"),
    ],
    ids=lambda value: value[:24],
)
def test_a_damaged_message_is_refused_with_its_line(read, line, problem):
    with pytest.raises(InputError, match=f"dump0.txt:2: .*{problem}"):
        read(kcat(MESSAGES[:1]) + line + "\n" + kcat(MESSAGES[1:]))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "no message"),
        ("% Reached end of topic t [0] at offset 0\n", "no message"),
        ("id,name\n1,Peru\n", "not a dump"),
        ('Offset:1\tru\t"{""MessageId"": 1}"\n', "spreadsheet"),
        (kcat(MESSAGES).encode("utf-16-le", "replace").translate(bytes(range(128)) * 2), "--encoding"),
        (gzip.compress(kcat(MESSAGES).encode())[:-20], "cut off or damaged"),
    ],
    ids=["empty", "banner", "csv", "spreadsheet", "utf-16", "gzip"],
)
def test_what_holds_no_messages_is_refused(read, content, problem):
    with pytest.raises(InputError, match=problem):
        read(content)


def test_a_dump_past_the_limit_is_refused_packed_or_not(read, monkeypatch):
    monkeypatch.setattr("scenarios.dumps.dumps.MAX_BYTES", 1000)
    dump = kcat(MESSAGES * 20).encode()
    for content in (dump, gzip.compress(dump)):
        with pytest.raises(InputError, match="limit"):
            read(content)


def test_a_binary_message_in_a_kcat_dump_keeps_its_bytes_when_utf8_is_named(read):
    dump = kcat(MESSAGES[:1]).encode().replace("Россия".encode(), b"\xff\xfe")
    assert b"\xff\xfe" in read(dump, encoding="UTF8").messages[0].value
    with pytest.raises(UserError, match="no such encoding"):
        read(dump, encoding="klingon")


def test_topic_is_needed_only_where_the_export_has_none(read):
    with pytest.raises(InputError, match="add --topic"):
        read(kafbat(MESSAGES), topic=None)
    with pytest.raises(UserError, match="--topic regions"):
        read(kafbat(MESSAGES), topic="regions")
    for name in ("Cities", "city", CITIES, f"prod.{CITIES}"):
        assert read(kafbat(MESSAGES), topic=name).messages[0].topic == CITIES
    dumps = kafbat(MESSAGES[:1]), kcat(MESSAGES[2:3]), kafbat(MESSAGES[3:])
    topics = [m.topic for m in read(*dumps, topic=["cities", "languages"]).messages]
    assert topics == [CITIES, COUNTRIES, SOURCE_TOPIC["language"]]


def test_prefixed_topics_are_known_and_foreign_ones_are_counted(read):
    topics = [
        f"prod.{COUNTRIES}",
        f"prod.{OUT_TOPIC['city']}",
        DEAD_LETTER_TOPIC,
        CONTACTS_TOPIC,
        CONTACTS_TOPIC,
    ]
    capture = read(kcat(replace(MESSAGES[0], topic=topic) for topic in topics), topic=None)
    assert capture.messages == MESSAGES[:1]
    assert [m.topic for m in capture.outputs] == [OUT_TOPIC["city"], DEAD_LETTER_TOPIC]
    assert f"left out 2 messages of {CONTACTS_TOPIC}" in capture.notes[0]


parts = st.none() | st.binary(max_size=8) | st.text(max_size=8).map(str.encode)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(parts, parts, st.lists(st.tuples(st.text(max_size=4), parts), max_size=3), st.none() | st.just(T))
def test_our_own_lines_keep_every_byte(tmp_path_factory, key, value, headers, timestamp):
    message = Message(COUNTRIES, key, value, tuple(headers), 11, 2**40, timestamp)
    path = tmp_path_factory.getbasetemp() / "own.jsonl"
    path.write_bytes(kcat_line(message))
    assert read_captures([path], every_header=True).messages == [message]
