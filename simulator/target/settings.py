"""The target file, key by key. Text may still hold `{placeholders}` and `${VARIABLES}`."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, defstruct, field

from simulator.core.actions import ActionName
from simulator.core.handbooks import (
    ENVELOPE,
    KINDS,
    PAYLOAD_FIELDS,
    SOURCE_TOPIC,
    Kind,
    Metric,
    OwnType,
    Scalar,
)
from simulator.core.history import NameUnit
from simulator.faults.kinds import FaultName

FORMAT_VERSION = 1

Argv = Annotated[list[str], Meta(min_length=1)]
Name = Annotated[str, Meta(min_length=1)]
Duration = str | float
Properties = dict[str, str]
FIELD_NAMES = (*ENVELOPE, "Payload", *sorted(PAYLOAD_FIELDS))
if TYPE_CHECKING:
    SourceKind = Kind
    FieldName = str
else:
    SourceKind, FieldName = Literal[tuple(SOURCE_TOPIC)], Literal[FIELD_NAMES]
DeadLetterPart = Literal[
    "ErrorCode", "ErrorMessage", "SourceTopic", "SourcePartition", "SourceOffset", "Attempts", "Key", "Value"
]
IdStyle = Literal["uuid", "integer", "text"]
TimeUnit = Literal["unix-ticks", "ticks", "unix-s", "unix-ms", "unix-us", "unix-ns"]
ErrorCode = Literal["invalid_event", "country_not_found", "iso_conflict", "geo_mismatch"]


class _Table(Struct, frozen=True, kw_only=True):
    def __repr__(self) -> str:
        # Any value may be a password.
        return f"<{type(self).__name__}>"


class Start(_Table, frozen=True):
    command: Argv
    migrate: Argv | None = None
    env: Properties = {}
    folder: str = "."
    ready_url: str | None = None
    sasl: bool = False
    optional_faults: list[FaultName] = []  # that it asks for
    registry: bool = False


class UpgradeSettings(_Table, frozen=True):
    """How the team releases this build."""

    rolling: bool = True
    rollback: bool = True
    migrate_back: Argv | None = None


class TopicSettings(_Table, frozen=True):
    group: Name | None = None
    downstream_groups: list[Name] = []
    incoming: dict[SourceKind, Name] = {}
    outgoing: dict[Kind, Name] = {}
    dead_letters: Name | dict[SourceKind, Name] | None = None  # `{topic}` in a name is each source's


class Layout(_Table, frozen=True):
    """How messages are written. What one direction leaves out comes from `[format]`."""

    encoding: Literal["json", "json-schema", "avro", "protobuf", "protobuf-plain"] | None = None
    envelope: Literal["body", "headers"] | None = None
    casing: Literal["PascalCase", "camelCase", "snake_case", "kebab-case"] | None = None
    fields: dict[FieldName, Name] = {}
    # In `[format]` itself these two are Talent's, so they are not for outgoing events.
    schemas: dict[Kind, Name] = {}
    records: dict[Kind, Name] = {}


class Format(Layout, frozen=True):
    incoming: Layout = field(default_factory=Layout)
    outgoing: Layout = field(default_factory=Layout)
    types: dict[Kind, Name] = {}
    event_types: dict[Kind, Name] = {}
    registry: Properties = {}
    subjects: Literal["TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy"] = (
        "TopicNameStrategy"
    )


class LetterTemplateSettings(_Table, frozen=True):
    headers: Properties = {}
    value: Name | None = None


class TemplateSettings(LetterTemplateSettings, frozen=True):
    key: str | None = None
    timestamp: Name | None = None


if TYPE_CHECKING:
    Incoming = TemplateSettings
    Outgoing = TemplateSettings
else:
    # A template for all handbooks, with a table for each.
    Incoming, Outgoing = (
        defstruct(
            name,
            [(kind, TemplateSettings | None, None) for kind in kinds],
            bases=(TemplateSettings,),
            module=__name__,
        )
        for name, kinds in (("Incoming", SOURCE_TOPIC), ("Outgoing", KINDS))
    )


class SlotSettings(_Table, frozen=True):
    type: OwnType | None = None  # of a slot of the team's own, as are all but `required`
    required: bool = False
    unique: bool = False
    length: Annotated[int, Meta(ge=1, le=1000)] | None = None
    values: list[Scalar] = []
    zero_is_null: bool | None = None


class Messages(_Table, frozen=True):
    ids: IdStyle | None = None
    message_ids: IdStyle | None = None
    absent: list[str] = []  # optional fields that Talent's messages do not have, such as `city.TimeZone`
    slots: dict[Kind, dict[str, SlotSettings]] = {}
    incoming: Incoming = field(default_factory=Incoming)
    outgoing: Outgoing = field(default_factory=Outgoing)
    dead_letters: LetterTemplateSettings = field(default_factory=LetterTemplateSettings)


class DeadLetterSettings(_Table, frozen=True):
    layout: Literal["headers", "json", "json-base64", "spring", "connect"] = "headers"
    fields: dict[DeadLetterPart, str] = {}  # "" for a part that the sync does not write
    codes: dict[ErrorCode, Name] = {}


class Sql(_Table, frozen=True):
    url: Name | None = None
    replica: dict[Kind, Name] = {}
    checkpoints: Name | None = None
    waiting: Name | None = None
    unfinished: Name | None = None
    dead_letters: Name | None = None
    times: TimeUnit | None = None  # of a time that is a number


class Metrics(_Table, frozen=True):
    url: Name | Annotated[list[Name], Meta(min_length=1)]  # a list has a page for each instance
    headers: Properties = {}
    names: dict[Literal[Metric, "lag_seconds"], str] = {}  # "" for a metric that the sync does not have
    rules: Name | list[Name] = []  # files of Prometheus rules
    labels: Properties = {}  # that the team's Prometheus adds to all that it scrapes from the sync
    prometheus: int | None = None  # its major version
    alerts: dict[Literal["dead_letter", "conflict", "lag", "contract"], Name] = {}  # each one's rule


class Logs(_Table, frozen=True):
    command: Argv


class SignOffSettings(_Table, frozen=True):
    version: str = ""
    environment: str = ""
    rate: float = 100
    duration: Duration = "20s"
    max_lag: str | list[str] = "p99=5s"
    search: Duration = "30s"
    scenarios: list[Name] = []
    waive: dict[str, Name] = {}  # why a requirement may go untested


class Call(_Table, frozen=True):
    """A command or an HTTP request."""

    command: Argv | None = None
    url: Name | None = None
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: Properties = {}
    body: str | None = None
    refused: list[int] | None = None  # exit codes or HTTP statuses
    gives_report: bool = False  # of `resync-close`: its answer is the reconciliation report
    # Where a reconciliation report keeps its list, and each entry its type and id.
    candidates: str = "candidates"
    type_field: Name = "type"
    id_field: Name = "id"
    # Of a report in pages: the first `{page}`, or where an answer has the next `{cursor}`.
    first_page: Annotated[int, Meta(ge=0, le=1)] | None = None
    next_cursor: Name | None = None


class NameLimit(_Table, frozen=True):
    length: Annotated[int, Meta(ge=50, le=1000)]
    unit: NameUnit = "characters"


class Settings(_Table, frozen=True):
    version: int
    extends: Name | None = None
    name: Name | None = None
    allow_writes: bool = False
    strict: bool = False
    time_precision: Literal["1us", "1ms"] = "1us"
    name_limits: dict[Kind, NameLimit] = {}
    retry_budget: tuple[Duration, Duration] | None = None
    deadline: Duration = "30s"
    # The longest that stock libraries have.
    commit_interval: Duration = "60s"
    session_timeout: Duration = "45s"
    start: Start | None = None
    kafka: Properties = {}
    topics: TopicSettings = field(default_factory=TopicSettings)
    format: Format = field(default_factory=Format)
    messages: Messages = field(default_factory=Messages)
    dead_letters: DeadLetterSettings = field(default_factory=DeadLetterSettings)
    sql: Sql = field(default_factory=Sql)
    metrics: Metrics | None = None
    logs: Logs | None = None
    signoff: SignOffSettings = field(default_factory=SignOffSettings)
    upgrade: UpgradeSettings = field(default_factory=UpgradeSettings)
    actions: dict[ActionName, Call] = {}
    faults: dict[FaultName, Call] = {}
