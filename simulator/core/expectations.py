"""What a scenario says it should see. The runner records these; the checker judges them."""

from typing import Literal

from msgspec import Struct

from simulator.core.handbooks import Kind, Metric, Outcome, Scalar, Status

NO_DEAD_LETTER = "none"


class _Expectation(Struct, frozen=True, omit_defaults=True, kw_only=True):
    line: int | None = None  # in the scenario's file
    rule: str | None = None  # such as "R4", to cite when it is not met
    ruling: bool = False  # rests on a † ruling, so only a strict run fails for it


class ExpectRecord(_Expectation, frozen=True, tag="expect-record"):
    """Every part that is not None must hold."""

    kind: Kind
    id: str
    outcome: Outcome | None = None  # of the last message about the record, as it stands now
    exists: bool | None = None
    fields: dict[str, Scalar | None] | None = None  # part of its outgoing payload
    checkpoint: Status | None = None
    last_event_id: str | None = None  # of the checkpoint
    dead_letter: str | None = None  # the ErrorCode of its last dead letter, or NO_DEAD_LETTER
    published: int | None = None  # distinct events on its key so far


class ExpectMetric(_Expectation, frozen=True, tag="expect-metric"):
    metric: Metric
    at_least: int  # its growth since the run began
    at_most: int | None = None


class ExpectCandidates(_Expectation, frozen=True, tag="expect-candidates"):
    """The last reconciliation report names exactly these records."""

    records: tuple[tuple[Kind, str], ...]


class ExpectAction(_Expectation, frozen=True, tag="expect-action"):
    """How the last action ended."""

    result: Literal["done", "refused"]


SubscriptionState = Literal["active", "failed", "cancelled", "refused"]


class ExpectSubscriber(_Expectation, frozen=True, tag="expect-subscriber"):
    name: str
    state: SubscriptionState | None = None
    acknowledged: int | None = None  # the number of the last delta applied
    records: int | None = None  # in its store
    equals_replica: bool | None = None


class ExpectNoTalentReaders(_Expectation, frozen=True, tag="expect-no-talent-readers"):
    """No downstream group that the target names holds a Talent partition."""


Expectation = (
    ExpectRecord | ExpectMetric | ExpectCandidates | ExpectAction | ExpectSubscriber | ExpectNoTalentReaders
)
