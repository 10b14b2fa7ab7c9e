import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import scenarios
from scenarios import library
from scenarios.format import limits
from scenarios.format.grammar import schema_text
from scenarios.loading import load_scenario, parse_scenario, read_text
from scenarios.script import Burst, Wait
from simulator.core.actions import Action, Fault
from simulator.core.errors import InputError
from simulator.core.expectations import ExpectRecord
from simulator.core.messages import Message

EXAMPLE = """\
name: a city arrives before its country
covers: [AC4]
steps:
  - city: {id: oslo, name: Oslo, country: norway, at: 10s}
  - expect: {city: oslo, outcome: waiting}
  - country: {id: norway, name: Norway, alpha2: NO, at: 5s}
  - expect: {city: oslo, outcome: created}
"""
SCHEMA = (Path(scenarios.__path__[0]) / "scenario.schema.json").read_text()
ROOT = Path(__file__).parents[2]


def steps(*lines, seed=None):
    return parse_scenario("steps:\n" + "".join(f"  - {line}\n" for line in lines), "s.yaml", seed).steps


def bodies(*lines):
    return [json.loads(step.value) for step in steps(*lines) if isinstance(step, Message)]


def refusal(text):
    with pytest.raises(InputError) as caught:
        parse_scenario(text, "s.yaml")
    return str(caught.value)


def test_the_first_example():
    script = parse_scenario(EXAMPLE, "s.yaml")
    assert (script.name, script.covers) == ("a city arrives before its country", ("AC4",))
    assert script.steps[1] == ExpectRecord("city", "oslo", outcome="waiting", line=5)
    assert (script.steps[2].topic, script.steps[2].key) == (
        "talent.microservices.handbook.countries.v2",
        b"norway",
    )
    assert json.loads(script.steps[2].value) == {
        "MessageId": "msg-2",
        "CreatedAt": "2026-03-01T10:00:05Z",
        "ContractVersion": 2,
        "Payload": {"Id": "norway", "Name": "Norway", "Alpha2": "NO"},
    }


@pytest.mark.parametrize(
    "text", ["NO", "NA", "036", "nan", "true", "1e3", "0x1F", "12:30", "NULL", "2026-03-01"]
)
def test_unquoted_values_stay_text(text):
    assert bodies(f"country: {{id: {text}, name: {text}, alpha2: {text}}}")[0]["Payload"] == dict.fromkeys(
        ("Id", "Name", "Alpha2"), text
    )


def test_only_unquoted_null_is_null():
    (body,) = bodies("country: {id: a, name: 'null', alpha2: '~', alpha3: null, numeric: ~}")
    assert body["Payload"] == {"Id": "a", "Name": "null", "Alpha2": "~", "Alpha3": None, "Numeric": None}


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("at: 2026-03-01T10:00:00.5550001Z", "2026-03-01T10:00:00.5550001Z"),
        ("at: 2026-03-01 15:30:00+05:30", "2026-03-01T15:30:00+05:30"),
        ("at: 2026-03-02", "2026-03-02T00:00:00Z"),
        ("at: 02.03.2026 15:30 +03", "2026-03-02T12:30:00Z"),
        ("at: yesterday 22:00", "2026-02-28T22:00:00Z"),
        ("at: 1m 100ns", "2026-03-01T10:01:00.0000001Z"),
        ("at: -5S", "2026-03-01T09:59:55Z"),
        ("created_at: yesterday", "yesterday"),
        ("created_at: null", None),
    ],
)
def test_times(written, sent):
    assert bodies(f"country: {{id: a, alpha2: XA, {written}}}")[0]["CreatedAt"] == sent


def test_defaults_follow_the_newest_sane_time_and_keep_required_fields():
    *_, last = bodies(
        "city: {id: a, name: A, country: x, region: {id: r, name: R}, time_zone: UTC, at: 30s}",
        "city: {id: a, at: 100y}",
        "city: {id: a, at: 5s}",
        "city: {id: a, region: r}",
    )
    assert last["CreatedAt"] == "2026-03-01T10:00:31Z"
    assert last["Payload"] == {"Id": "a", "Name": "A", "CountryId": "x", "Region": {"Id": "r", "Name": "R"}}


def test_extra_and_absent_fields():
    assert bodies(
        "country: {id: a, absent: [Alpha2, message_id], extra: {Numeric: 8, Tags: [036, '5', true]}}"
    ) == [
        {
            "CreatedAt": "2026-03-01T10:00:01Z",
            "ContractVersion": 2,
            "Payload": {"Id": "a", "Name": "a", "Numeric": 8, "Tags": ["036", "5", True]},
        }
    ]


def test_raw_messages_keep_their_bytes():
    cities = "talent.microservices.handbook.cities.v2"
    assert steps(
        "raw: {topic: cities, key_base64: /w==, value: '{', partition: 2, headers: {a: b, c: null}, timestamp: 5}",
        "tombstone: {city: oslo}",
    ) == (
        Message(cities, b"\xff", b"{", (("a", b"b"), ("c", None)), 2, timestamp=5),
        Message(cities, b"oslo", None),
    )


@pytest.mark.parametrize("original", [True, False])
def test_a_resync_sends_the_newest_of_what_was_not_deleted(original):
    how = "original" if original else "new"
    newest, _, _, opened, again, *closing = steps(
        "country: {id: a, name: New, alpha2: XA, at: 20s}",
        "country: {id: a, name: Old, at: 10s}",
        "country: {id: b, alpha2: XB}",
        "delete: {country: b}",
        f"resync: {{do: full, created_at: {how}, message_ids: {how}}}",
    )
    assert [opened, *closing] == [Action("resync-open"), Action("resync-close"), Action("reconcile")]
    before, after = json.loads(newest.value), json.loads(again.value)
    assert after["Payload"] == before["Payload"]
    assert (after["MessageId"] == before["MessageId"]) is original
    assert (after["CreatedAt"] == before["CreatedAt"]) is original


def test_traffic_follows_the_seed_which_can_be_overridden():
    text = "seed: 5\nsteps:\n  - traffic: {events: 40, profile: hostile, faults: {crash: 2}}"
    assert parse_scenario(text, "s") == parse_scenario(text, "s", 5)
    assert parse_scenario(text, "s").steps != parse_scenario(text, "s", 0).steps
    assert parse_scenario(text, "s", 0).seed == 0


def test_traffic_is_paced_and_each_random_fault_is_ended():
    bursts = steps("traffic: {events: 90, profile: clean, over: 6s, faults: {kill: 2, stop-kafka: 1}}")
    parts = [part for burst in bursts for part in burst.steps]
    assert sum(isinstance(part, Message) for part in parts) == 90
    assert sum(part.seconds for part in parts if isinstance(part, Wait)) == pytest.approx(6, abs=0.6)
    assert sorted([part.name for part in burst.steps if isinstance(part, Fault)] for burst in bursts) == [
        ["kill", "start"],
        ["kill", "start"],
        ["stop-kafka", "start-kafka"],
    ]


def test_traffic_steps_share_no_message_id():
    (burst,) = steps(
        "burst: [traffic: {events: 30, profile: clean}, traffic: {events: 30, profile: clean, world: dense}]"
    )
    assert isinstance(burst, Burst)
    assert len({json.loads(message.value)["MessageId"] for message in burst.steps}) == 60


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("steps", "Steps").replace("city", "CITY", 2).replace("waiting", "Waiting"),
        lambda text: text.replace("country: norway", "CountryId: norway").replace("[AC4]", "ac4"),
        lambda text: text + "\n\nversion: 1\n",
    ],
)
def test_a_file_as_people_save_it(respell, tmp_path):
    named = EXAMPLE.replace("a city arrives", "a town arrives")
    (tmp_path / "s.yaml").write_bytes(respell(named).encode())
    assert load_scenario(tmp_path / "s.yaml") == parse_scenario(named, "s.yaml")


def test_aliases_and_merges():
    first, second = bodies("country: &a {id: a, alpha2: XA, alpha3: XAA}", "country: {<<: *a, alpha2: XB}")
    assert second["Payload"] == first["Payload"] | {"Alpha2": "XB"}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("contry: {id: a}", "steps: unknown step 'contry'; did you mean `country`?"),
        ("country: {id: a, alpah2: XA}", "country.alpah2: unknown field 'alpah2'; did you mean `alpha2`?"),
        ("country: {alpha2: XA}", "country.id: is missing"),
        ("country: {id: a}", "country.alpha2: is missing; to send the event without it"),
        ("country: {id: a, id: b}", "id: given twice (first on line 3)"),
        ("country: {id: a, ID: b}", "country.ID: given twice"),
        ("country: {id: a, name: Korea, Republic of}", "quote text that holds a comma"),
        ("country: {id:a}", "put a space after the colon"),
        ("country: {id: a, alpha2: XA, at: 01/02/2026}", "country.at: expected an offset such as 10s"),
        ("country: {id: a, alpha2: XA, at: 99999y}", "country.at: expected an offset"),
        ("country: {id: a, alpha2: XA, at: 1s, created_at: x}", "not both"),
        ("country: {id: [a]}", "country.id: expected text, found a list"),
        ("country: !!python/object:os.system {id: a}", "tags such as"),
        (
            "expect: {city: a, outcome: wating}",
            "expect.outcome: unknown word 'wating'; did you mean `waiting`?",
        ),
        ("expect: {city: a, rule: R4}", "expect: expects nothing"),
        ("expect: {cty: a, exists: true}", "did you mean `city`?"),
        ("expect: {city: a, country: b}", "give `city` or `country`, not both"),
        ("expect: {city: a, fields: {alpha2: XA}}", "expect.fields.alpha2: unknown field"),
        ("subscriber: {name: nobody, do: crash}", "subscriber.name: no earlier step registers 'nobody'"),
        ("burst: [drain]", "`drain` cannot be used here"),
        ("{wait: 1s, fault: kill}", "a step has one key"),
        (
            "country: {id: a, alpha2: XA, timestamp: 1772359200000000}",
            "country.timestamp: is past the year 9999",
        ),
        ("wait: soon", "wait: expected a duration"),
        ("delete: {city: nowhere}", "delete.city: Talent holds no city 'nowhere'"),
        ("raw: {topic: cities, value_base64: '*'}", "raw.value_base64: expected base64"),
        ("raw: {topic: cities}", "raw.value: is missing"),
        ("resync: {do: open, created_at: new}", "resync.created_at: goes only with a re-emission"),
        (
            "traffic: {events: 5, rates: {duplicate: nan}}",
            "traffic.rates.duplicate: expected a number from 0 to 1",
        ),
        ("traffic: {events: 5, rates: {lost: 1}}", "traffic.rates: the rate of lost"),
        ("traffic: {events: 1000000000}", "traffic.events: expected a whole number from 1 to 200,000"),
        ("wait: *nothing", "no finished anchor"),
        ("wait: a: b", "not valid YAML"),
        ("wait: \x00", "control character"),
    ],
)
def test_a_mistake_names_file_line_and_field(step, message):
    found = refusal(f"steps:\n  - drain\n  - {step}\n")
    assert found.startswith("s.yaml:3: ")
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("- drain", "a scenario is a mapping"),
        ("name: x", "steps: is missing"),
        ("novelty: 1\nversion: 3", "s.yaml:2: version: expected 1 or 2"),
        ("steps: []\n---\nsteps: []", "s.yaml:2: a second document"),
        ("My test\nsteps: []", "start a title line with #"),
        ("name:\xa0x\nsteps: []", "no-break spaces"),
        ("```yaml\nsteps: []\n```", "remove the Markdown fence"),
        ("steps:\n\t- drain", "indent with spaces"),
        ("steps: " + "[" * 50, "nested more than 20"),
        ("steps: []\nexamples: []", "s.yaml:2: examples: expected a list of 1 to 200 rows"),
        ("steps: []\nexamples: [{a: 1}, {b: 2}]", "each row needs the columns of the first: a"),
        ("steps: []\nexamples: [{a: [1]}]", "a row maps each column to text or null"),
        ("steps: [traffic: {events: <n>}]\nexamples: [n: 10, n: 199999]", "at most 200,000 messages"),
        (f"name: {'<a>' * 5000}\nexamples: [a: {'x' * 5000}]", "with every example and repeat written out"),
        ("steps: &a [*a]", "no finished anchor"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(30)),
            "nested more than 20",
        ),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12)),
            "with every alias written out",
        ),
        (
            "steps:\n" + "  - traffic: {events: 150000}\n" * 2,
            "s.yaml:3: traffic.events: a scenario holds at most",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_document(text, message):
    assert message in refusal(text)


def test_a_column_that_is_unknown_or_unused_is_refused():
    read = read_text("name: <titel>\nsteps: []\nexamples: [title: x]", "s.yaml")
    assert list(map(str, read.mistakes)) == [
        "s.yaml:1: `examples` has no column for <titel>; did you mean `title`?",
        "s.yaml:3: examples.title: no `<title>` uses this column",
    ]
    assert read_text("name: <b>\nsteps: []", "s.yaml").mistakes == []
    assert read_text("version: 1\nname: <b>\nsteps: []\nexamples: [title: x]", "s.yaml").mistakes == []


def test_a_seed_draws_the_same_faults_however_their_table_is_ordered(monkeypatch):
    text = "steps: [traffic: {events: 30, faults: {crash: 1, kill: 1, freeze: 1}}]"
    before = read_text(text, "s.yaml").scripts
    monkeypatch.setattr("scenarios.format.chaos.RANDOM_FAULTS", ["freeze", "kill", "crash"])
    assert read_text(text, "s.yaml").scripts == before


def test_reemissions_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGES", 3)
    text = "steps:\n  - country: {id: a, alpha2: XA}\n" + "  - resync: reemit\n" * 3
    assert refusal(text) == "s.yaml:5: resync: a scenario holds at most 3 messages"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        ("steps: []\nname: Казань".encode("cp1251"), ":2: this is not UTF-8"),
        (b" " * (limits.FILE_BYTES + 1), "at most 16,000,000 bytes"),
    ],
    ids=["missing", "cp1251", "huge"],
)
def test_a_wrong_file(content, message, tmp_path):
    if content:
        (tmp_path / "s.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_scenario(tmp_path / "s.yaml")


def test_the_shipped_schema_is_the_grammars():
    assert json.loads(SCHEMA) == json.loads(schema_text()), (
        "write it again, as scenarios/format/grammar.py says"
    )


def test_an_editor_accepts_the_library_and_flags_a_mistake():
    class Editor(yaml.CSafeLoader):
        """Editors read YAML 1.2, which has no timestamps."""

    Editor.add_constructor("tag:yaml.org,2002:timestamp", Editor.construct_scalar)
    validator = jsonschema.Draft7Validator(json.loads(SCHEMA))
    validator.check_schema(validator.schema)
    for name in library.names():
        validator.validate(yaml.load(library.path(name).read_text(encoding="utf-8"), Editor))
    for text in (
        (ROOT / "tests/released/files/typed.yaml").read_text(encoding="utf-8"),
        EXAMPLE.upper(),
        "version: '1'\ntags: 2026\nseed: '7'\nsteps: [Drain, drain: , fault: Stop_Kafka FOR 2s]",
        "unsent: a\n"
        "steps: [expect: {Country: a, exists: yes, dead_letter: HANDBOOK_SYNC_ISO_CONFLICT, published: '0'}]",
        "version: 1\n"
        "steps: [expect: {country: a, Fields: {Alpha-3: }, checkpoint: dead lettered}, replay: {handbook: city}]",
        "Examples: [kind: country]\nsteps: [<kind>: {id: a, alpha2: XA}]",
    ):
        assert parse_scenario(text, "s.yaml")
        validator.validate(yaml.load(text, Editor))
    assert not validator.is_valid(yaml.load(EXAMPLE.replace("waiting", "wating"), Editor))
    assert not validator.is_valid(yaml.load(EXAMPLE.replace("alpha2", "alpah2"), Editor))


def test_the_manuals_examples_load_and_it_lists_the_library():
    manual = (ROOT / "docs/scenarios.md").read_text(encoding="utf-8")
    examples = [block.partition("```")[0] for block in manual.split("```yaml\n")[1:]]
    assert len(examples) > 5
    for example in examples:
        assert read_text(example if "steps:" in example else f"steps:\n{example}", "manual").scripts[0].steps
    assert [name for name in library.names() if f"`{library.path(name).parent.name}/`" not in manual] == []
