"""Consent for one environment never reaches another."""

import pytest

from simulator.core.errors import InputError
from simulator.target import load_target


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ("faults.crash.command = ['kubectl', '-n', 'a', 'delete', 'pod', 'x']", "faults.crash.command"),
        ("faults.crash.command = ['ctl', '--token', '${A_TOKEN}', 'a']", "faults.crash.command"),
        ("actions.resync-open.url = 'http://a/open'", "actions.resync-open.url"),
        ("sql.url = 'postgresql://qa:${WHERE}@a/pin'", "sql.url"),
        ("sql.url = '${NOT_SET:-postgresql://a/pin}'", "sql.url"),
        ("metrics.url = ['http://${WHERE}/', 'http://a/']", "metrics.url"),
        ("logs.command = ['kubectl', '-n', 'a', 'logs']", "logs.command"),
        ("format.registry.url = 'http://a'", "format.registry.url"),
        ("faults.crash.command = ['kubectl', '-n', '${WHERE}', 'delete', 'pod', 'x']", None),
        ("sql.url = '${WHERE}'", None),
    ],
)
def test_another_environment_inherits_no_address_or_command(write_target, monkeypatch, given, field):
    monkeypatch.setenv("WHERE", "b")
    monkeypatch.setenv("A_TOKEN", "secret")
    write_target(f"version = 1\nkafka.bootstrap.servers = 'a:9092'\n{given}", "base.toml")
    head = "version = 1\nextends = 'base.toml'\nkafka.bootstrap.servers = "
    load_target(write_target(f"{head}'a:9092'"))
    load_target(write_target(f"{head}'b:9092'\n{given}"))
    other = write_target(f"{head}'b:9092'")
    if field is None:
        load_target(other)
    else:
        with pytest.raises(InputError, match=f"{field} of base.toml is for another environment") as caught:
            load_target(other)
        assert (caught.value.file, caught.value.line) == (other, 2)
