import json

import pytest

from acceptance.engine.schemas import schema_findings
from simulator.core.handbooks import OUT_TOPIC
from simulator.core.history import History, Round, Seen, Setup
from simulator.core.messages import Message

TIME = "2026-03-01T10:00:00.0000000Z"
PAYLOAD = {"Id": "no", "Name": "Norway", "Alpha2": "NO", "IsArchived": False, "LastEventAt": TIME}
ENVELOPE = {"MessageId": "m", "CreatedAt": TIME, "ContractVersion": 1, "EventType": "country-upserted"}


def findings(body, strict=False):
    event = Message(OUT_TOPIC["country"], b"no", body and json.dumps(body).encode())
    setup = Setup("theirs", "local", strict, (1, 2))
    return schema_findings(History("x", 0, setup, [Round(0, 1, [], Seen([event, event]))]))


@pytest.mark.parametrize("optional", [{}, {"Alpha3": None}, {"Alpha3": "NOR", "Unknown": 1}])
def test_nulls_may_be_omitted(optional):
    assert findings({**ENVELOPE, "Payload": PAYLOAD | optional}) == []


@pytest.mark.parametrize(
    ("payload", "named"),
    [
        ({key: value for key, value in PAYLOAD.items() if key != "IsArchived"}, "IsArchived"),
        (PAYLOAD | {"IsArchived": "false"}, "IsArchived"),
        (PAYLOAD | {"Alpha2": "no"}, "Alpha2"),
        (PAYLOAD | {"LastEventAt": "yesterday"}, "LastEventAt"),
    ],
)
def test_a_wrong_snapshot_fails_once(payload, named):
    [finding] = findings({**ENVELOPE, "Payload": payload})
    assert (finding.severity, finding.check) == ("fail", "event-schema")
    assert named in finding.evidence[0]


def test_a_tombstone_fails():
    assert [finding.severity for finding in findings(None)] == ["fail"]


@pytest.mark.parametrize(("strict", "severity"), [(False, "note"), (True, "fail")])
def test_the_envelope_binds_only_a_strict_sync(strict, severity):
    body = {**ENVELOPE, "EventType": "CountryChanged", "Payload": PAYLOAD}
    assert [finding.severity for finding in findings(body, strict)] == [severity]
