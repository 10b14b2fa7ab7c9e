"""Settings. Each is a flag, or an environment variable: --retry-base is HANDBOOK_SYNC_RETRY_BASE."""

import math
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from reference_sync.policy import Policy

_PREFIX = "HANDBOOK_SYNC_"
_KAFKA_PREFIX = _PREFIX + "KAFKA_"
_LARGEST = {"retries": 30, "batch_size": 50_000}


def _number(number_type: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            number = number_type(text)
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            whole = "whole " if number_type is int else ""
            raise ArgumentTypeError(f"{text!r} is not a {whole}number from {least:g} to {most:g}")
        return number

    return read


def _level(text: str) -> str:
    if text.lower() not in ("debug", "info", "warning", "error"):
        raise ArgumentTypeError(f"{text!r} is not debug, info, warning or error")
    return text


def _property(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("expected NAME=VALUE")
    return name.strip(), value


def _setting(group: Any, name: str, text: str, default: object = None, **options: Any) -> None:
    """With no default the setting is required."""
    from_environment = os.environ.get(_PREFIX + name.upper())
    group.add_argument(
        "--" + name.replace("_", "-"),
        default=from_environment or default,
        required=default is None and not from_environment,
        help=text if default in (None, "") else f"{text} (default {default})",
        metavar=name.rpartition("_")[2].upper(),
        **options,
    )


def add_settings(parser: ArgumentParser, *, kafka: bool, serving: bool = False) -> None:
    group = parser.add_argument_group(
        "settings", f"Each can also be a variable, such as {_PREFIX}DATABASE_URL."
    )
    _setting(group, "database_url", "postgresql://user:password@host:5432/name")
    for field in fields(Policy):
        least = 0 if field.name == "retries" else 1 if field.type is int else 1e-6
        read = _number(int if field.type is int else float, least, _LARGEST.get(field.name, 36_500))
        _setting(group, field.name, field.metadata["help"], field.default, type=read)
    _setting(group, "log_level", "debug, info, warning or error", "info" if serving else "error", type=_level)
    if kafka:
        _setting(group, "bootstrap_servers", "Kafka, as host:port[,host:port]")
        _setting(group, "topic_prefix", "goes before every topic's name and the group's", "")
        group.add_argument(
            "-X",
            "--kafka",
            action="append",
            default=[],
            type=_property,
            metavar="NAME=VALUE",
            help=f"any librdkafka property; sasl.password is also {_KAFKA_PREFIX}SASL_PASSWORD",
        )
    if serving:
        _setting(group, "http_host", "where /metrics and /healthz listen", "127.0.0.1")
        _setting(group, "http_port", "their port", 9464, type=_number(int, 0, 65535))
        _setting(group, "partitions", "of a topic that is created", 3, type=_number(int, 1, 10_000))
        _setting(
            group, "replicas", "of such a topic; -1 is the broker's default", -1, type=_number(int, -1, 100)
        )


def policy_of(arguments: Namespace) -> Policy:
    return Policy(**{field.name: getattr(arguments, field.name) for field in fields(Policy)})


def kafka_properties(arguments: Namespace) -> dict[str, str]:
    properties = {
        name.removeprefix(_KAFKA_PREFIX).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(_KAFKA_PREFIX)
    }
    return properties | dict(arguments.kafka)
