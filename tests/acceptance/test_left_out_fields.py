"""A field with no slot is not judged, so a run passes only if the target file declares it absent."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.example import TARGET_FILE
from acceptance.setup.doctor.checks import Checks
from acceptance.setup.doctor.messages import Samples
from scenarios.loading import parse_scenario
from scenarios.runner import record
from simulator.core.errors import InputError
from simulator.live.rig import setup_of as live_setup
from simulator.target import Codec, load_target
from simulator.target.target import Site
from simulator.virtual import VirtualWorlds

NESTED = TARGET_FILE.with_name("nested.toml").read_text()
ABSENT = 'absent = ["country.Alpha3", "city.TimeZone"]'
COUNTRY, CURRENCY = "country: {id: no, alpha2: NO}", "currency: {id: euro, code: EUR}"


@pytest.fixture
def setup_of(tmp_path):
    def setup_of(old, new):
        assert old in NESTED
        (tmp_path / "target.toml").write_text(TARGET_FILE.read_text())
        (tmp_path / "theirs.toml").write_text(NESTED.replace(old, new))
        return live_setup(load_target(tmp_path / "theirs.toml"), None)

    return setup_of


@pytest.mark.parametrize(
    ("old", "new", "step", "said"),
    [
        (ABSENT, ABSENT.lower(), COUNTRY, None),
        (ABSENT, "", CURRENCY, None),
        (
            ABSENT,
            "",
            COUNTRY,
            f"no slot for country.Alpha3: add it, or if Talent sends no such field, write `{ABSENT}`",
        ),
        ("v<ContractVersion>", "v2", CURRENCY, "no slot for ContractVersion"),
        (
            ', "sign": "<Symbol>"}',
            "}",
            CURRENCY,
            "currency.Symbol comes in, but messages.outgoing has no slot for it",
        ),
    ],
    ids=["declared", "another handbook", "undeclared", "the version", "comes in only"],
)
def test_a_run_is_inconclusive_unless_the_field_is_declared_absent(setup_of, old, new, step, said):
    with VirtualWorlds().rig(seed=0) as rig:
        history = record(parse_scenario(f"steps: [{step}]", "s.yaml"), rig)
    judgement = judge(replace(history, setup=setup_of(old, new)))
    found = [(each.check, said in each.title) for each in judgement.findings]
    assert (judgement.verdict, found) == (
        ("inconclusive", [("field-left-out", True)]) if said else ("pass", [])
    )


@pytest.mark.parametrize("field", ["currency.Symbol", "country.Alpha4"])
def test_only_a_field_that_does_not_come_in_can_be_declared_absent(setup_of, field):
    with pytest.raises(InputError, match=f"theirs.toml:\\d+: messages.absent: '{field}' is none of"):
        setup_of(ABSENT, f'absent = ["{field}"]')


def test_declared_limits_reach_the_judge(setup_of):
    limits = 'time_precision = "1ms"\nname_limits.city = {length = 255, unit = "bytes"}\n'
    setup = setup_of("version = 1\n", f"version = 1\n{limits}")
    assert (setup.compares_milliseconds, setup.name_limits) == (True, {"city": (255, "bytes")})


@pytest.mark.parametrize(("declared", "states"), [(ABSENT, []), ("", ["wrong"])])
def test_the_doctor_names_the_fields_that_are_left_out(tmp_path, declared, states):
    (tmp_path / "target.toml").write_text(TARGET_FILE.read_text())
    (tmp_path / "theirs.toml").write_text(NESTED.replace(ABSENT, declared))
    checks = Checks(load_target(tmp_path / "theirs.toml").at(Site("", "")))
    no_topics = SimpleNamespace(admin=SimpleNamespace(list_topics=lambda **_: SimpleNamespace(topics=[])))
    Samples(checks, no_topics, Codec(checks.target)).check()
    found = [each for each in checks.found if each.setting == "messages"]
    assert [each.state for each in found if f"write `{ABSENT}`" in each.detail] == states
    assert len(found) == len(states)
