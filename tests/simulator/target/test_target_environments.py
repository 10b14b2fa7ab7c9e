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


@pytest.mark.parametrize(
    ("address", "login"),
    [
        ("", "kafka.sasl.password"),
        ("", "kafka.sasl.username"),
        ("", "kafka.ssl.key.location"),
        ("", "kafka.sasl.oauthbearer.config"),
        ("metrics.url", "metrics.headers.X-Pin"),
        ("format.registry.url", "format.registry.basic.auth.user.info"),
        ("actions.reconcile.url", "actions.reconcile.headers.Authorization"),
    ],
)
@pytest.mark.parametrize("value", ["hunter2", "${LOGIN}"])
def test_another_environment_inherits_no_login(write_target, monkeypatch, address, login, value):
    monkeypatch.setenv("LOGIN", "hunter2")

    def at(host):
        url = f"{address} = 'http://{host}'\n" if address else ""
        return f"version = 1\nkafka.bootstrap.servers = '{host}:9092'\n{url}"

    write_target(f"{at('a')}{login} = '{value}'\nkafka.sasl.mechanism = 'PLAIN'", "base.toml")
    load_target(write_target(f"{at('a')}extends = 'base.toml'"))
    load_target(write_target(f"{at('b')}extends = 'base.toml'\n{login} = 'its own'"))
    with pytest.raises(InputError, match=f"{login} of base.toml is for another environment") as caught:
        load_target(write_target(f"{at('b')}extends = 'base.toml'"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "given",
    [
        "sql.url = 'postgresql://qa:%s@${WHERE}/pin'",
        "metrics = {url = 'http://${WHERE}', headers.X-Pin = '%s'}",
    ],
)
def test_a_login_follows_a_variable_address_only_if_it_is_a_variable_too(write_target, monkeypatch, given):
    monkeypatch.setenv("WHERE", "b")
    monkeypatch.setenv("PASSWORD", "hunter2")
    other = write_target("version = 1\nextends = 'base.toml'\nkafka.bootstrap.servers = 'b:9092'")
    head = "version = 1\nkafka.bootstrap.servers = 'a:9092'\n"
    write_target(head + given % "${PASSWORD}", "base.toml")
    load_target(other)
    write_target(head + given % "hunter2", "base.toml")
    with pytest.raises(InputError, match="is for another environment"):
        load_target(other)
