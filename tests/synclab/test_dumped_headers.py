"""A dumped header may be a credential, so its value is written nowhere unless the contract reads it."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from acceptance.example import TARGET_FILE
from scenarios.dumps import read_captures
from scenarios.dumps.headers import HeaderFilter
from simulator.core.errors import InputError
from simulator.core.handbooks import DEAD_LETTER_TOPIC
from simulator.core.kcat import kcat_line
from simulator.core.messages import Message
from simulator.target import Codec, load_contract
from tests.synclab.test_replay_command import event, logged, production

SECRET = ("authorization", b"Bearer hunter2")
CLOUD_EVENTS = TARGET_FILE.with_name("cloudevents.toml")


def dump(messages):
    Path("dump.jsonl").write_bytes(b"".join(map(kcat_line, messages)))
    return Path("dump.jsonl")


def with_secret(message):
    return replace(message, headers=(*message.headers, SECRET))


@pytest.mark.parametrize(
    "line",
    [
        "replay dump.jsonl",
        "replay dump.jsonl --mutant guards-on-broker-time",
        "shrink dump.jsonl --id twin --duration 1s",
        "shrink dump.jsonl --production",
        "explain dump.jsonl --id twin",
        "triage dump.jsonl",
    ],
)
def test_no_command_writes_a_dumped_credential(cli, line):
    sent = [event(id, id, at, Alpha2="EE") for id, at in (("ee", "20"), ("twin", "21"), ("ee", "10"))]
    dump(production("guards-on-broker-time", list(map(with_secret, sent))))
    done = cli(f"{line} --out out")
    assert done.code in (0, 1), done.err
    written = done.out + done.err + "".join(file.read_text() for file in Path("out").rglob("*.*"))
    assert [spelling for spelling in ("hunter2", "QmVhcmVyIGh1bnRlcj") if spelling in written] == []


def test_a_journal_s_headers_keep_their_names(cli):
    (message,) = logged([with_secret(event("ee", "Estonia", Alpha2="EE"))])
    journal = {"id": 1, "ts": message.timestamp, "origin": "ThirdParty", "outcome": "created"}
    line = json.dumps(json.loads(kcat_line(message)) | {"journal": journal})
    Path("journal.jsonl").write_text(f'{{"synclab_capture":1}}\n{line}\n')
    (read,) = read_captures([Path("journal.jsonl")]).messages
    assert read.headers == (("authorization", b"(left out by synclab)"),)


def test_a_header_that_the_contract_reads_is_kept_and_must_be_there(cli):
    spoken = Codec(load_contract(CLOUD_EVENTS)).encode(event("ee", "Estonia", message_id="m", Alpha2="EE"))
    tombstone = replace(spoken, value=None)
    file = dump(logged(list(map(with_secret, (spoken, tombstone)))))
    read, bare = read_captures([file], target=CLOUD_EVENTS).messages
    assert (json.loads(read.value)["MessageId"], bare.headers[:-1]) == ("m", spoken.headers)
    assert SECRET not in read.headers + bare.headers

    dump(read_captures([file]).messages)  # as a capture that was made with no target file has them
    with pytest.raises(InputError, match="the header ce_id was left out"):
        read_captures([file], target=CLOUD_EVENTS)


def wrapped(**parts):
    value = json.dumps({"ErrorCode": "HANDBOOK_SYNC_INVALID_EVENT", "Value": "e30="} | parts).encode()
    return Message(DEAD_LETTER_TOPIC, b"ee", value, (), 0, 0, 1772359201000)


def contract(text):
    Path("theirs.toml").write_text(f"version = 1\n[dead_letters]\n{text}")
    return Path("theirs.toml")


@pytest.mark.parametrize("layout", [None, "json", "json-base64"])
@pytest.mark.parametrize(
    "parts",
    [
        {"Headers": {"authorization": "hunter2"}},
        {"original": {"kafka_headers": [{"key": "authorization", "value": "hunter2"}]}},
        {"headers": [["authorization", "hunter2"]]},
        {"headers": "authorization=hunter2"},
    ],
)
def test_headers_inside_a_wrapped_dead_letter_lose_their_values(cli, layout, parts):
    target = layout and load_contract(contract(f"layout = '{layout}'"))
    kept = HeaderFilter(target).message(wrapped(**parts)).value
    assert (b"hunter2" in kept, json.loads(kept)["Value"]) == (False, "e30=")


def test_what_the_layout_reads_of_a_wrapper_is_kept_and_must_be_there(cli):
    theirs = contract("layout = 'json'\nfields.ErrorMessage = 'headers.why'")
    original = {"headers": {"id": "m"}}
    file = dump([wrapped(headers={"why": "no name", "pin": "hunter2"}, Value=original)])
    (letter,) = read_captures([file], target=theirs).outputs
    assert (letter.header("ErrorMessage"), json.loads(letter.value)) == ("no name", original)

    dump(read_captures([file]).outputs)
    with pytest.raises(InputError, match="was left out"):
        read_captures([file], target=theirs)


def test_a_dead_letter_that_is_the_message_itself_stays_whole():
    letter = replace(wrapped(headers={"id": "m"}), headers=(("ErrorCode", b"X"),))
    assert HeaderFilter(None).message(letter) == letter
