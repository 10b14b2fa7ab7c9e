"""A sync as its target file describes it, and where it stands on our stack."""

import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from simulator.core.durations import duration_seconds
from simulator.core.errors import InputError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, GROUP, OUT_TOPIC, SOURCE_TOPIC, Kind
from simulator.core.history import View
from simulator.core.words import fold
from simulator.target import templates
from simulator.target.contract.contract import Contract, Side
from simulator.target.names import layout_of
from simulator.target.settings import Call, Duration, Settings


@dataclass(frozen=True)
class Sasl:
    bootstrap_servers: str
    username: str
    password: str = field(repr=False)
    mechanism: str = "PLAIN"


@dataclass(frozen=True)
class Site:
    """The servers on which a target's command is started."""

    bootstrap_servers: str
    database_url: str = field(repr=False)
    prefix: str = ""
    sasl: Sasl | None = None
    registry_url: str = ""

    def placeholders(self) -> dict[str, str]:
        database = urlsplit(self.database_url)
        sasl = self.sasl or Sasl(self.bootstrap_servers, "", "")
        return {
            "bootstrap_servers": self.bootstrap_servers,
            "prefix": self.prefix,
            "database_url": self.database_url,
            "database_host": database.hostname or "",
            "database_port": str(database.port or 5432),
            "database_name": unquote(database.path[1:]),
            "database_user": unquote(database.username or ""),
            "database_password": unquote(database.password or ""),
            "sasl_username": sasl.username,
            "sasl_password": sasl.password,
            "sasl_mechanism": sasl.mechanism,
            "registry_url": self.registry_url,
        }


@dataclass(frozen=True)
class Launch:
    argv: list[str] = field(repr=False)
    env: dict[str, str] = field(repr=False)  # on top of the harness's own
    folder: Path
    ready_url: str | None = field(repr=False)


def seconds(duration: Duration) -> float:
    return duration_seconds(str(duration))


@dataclass(frozen=True)
class Target:
    file: Path
    settings: Settings = field(repr=False)
    site: Site | None = None
    old: "Target | None" = None  # the build that a scenario upgrades from

    def at(self, site: Site) -> "Target":
        return replace(self, site=site)

    @property
    def name(self) -> str:
        return self.settings.name or self.file.stem

    @property
    def strict(self) -> bool:
        return self.settings.strict

    @property
    def retry_seconds(self) -> tuple[float, float]:
        soonest, latest = self.settings.retry_budget or ("0s", "60s")
        return seconds(soonest), seconds(latest)

    @property
    def deadline(self) -> float:
        return seconds(self.settings.deadline)

    @property
    def migration_seconds(self) -> float:
        """A migration shows no progress, and its tool may first have to be built."""
        return 10 * self.deadline

    @property
    def lag_metric(self) -> str:
        names = self.settings.metrics.names if self.settings.metrics else {}
        return names.get("lag_seconds", "handbook_sync_lag_seconds")

    @property
    def closing_report(self) -> Call | None:
        """The call that both closes a resync and gives its report, if the sync has one."""
        close, report = self.settings.actions.get("resync-close"), self.settings.actions.get("reconcile")
        if close and close.gives_report:
            return close
        same = ("command", "url", "method", "headers", "body")
        return (
            report
            if close and report and all(getattr(close, it) == getattr(report, it) for it in same)
            else None
        )

    @property
    def actions(self) -> set[str]:
        """Those that a run can ask for."""
        return {*self.settings.actions, *(["reconcile"] if self.closing_report else [])}

    @property
    def commit_seconds(self) -> float:
        return seconds(self.settings.commit_interval)

    @property
    def session_seconds(self) -> float:
        return seconds(self.settings.session_timeout)

    @property
    def starts(self) -> bool:
        """The harness starts it on a stack. Otherwise it is already running, on servers of its own."""
        return self.settings.start is not None

    @property
    def wants_sasl(self) -> bool:
        return self.settings.start is not None and self.settings.start.sasl

    @property
    def wants_registry(self) -> bool:
        return self.settings.start is not None and self.settings.start.registry

    @cached_property
    def contract(self) -> Contract:
        return Contract(self.settings)

    @property
    def registry(self) -> dict[str, str]:
        """The settings of the Schema Registry's client."""
        ours = {"url": "{registry_url}"} if self.wants_registry else {}
        return {
            key: text for key, text in self.fill_all(ours | self.settings.format.registry).items() if text
        }

    def is_framed(self, side: Side) -> bool:
        """Protobuf is framed where there is a registry to frame it for."""
        encoding = layout_of(self.settings.format, side).encoding
        has_registry = self.wants_registry or "url" in self.settings.format.registry
        return encoding in ("avro", "json-schema") or (encoding == "protobuf" and has_registry)

    def schema_files(self, side: Side) -> dict[Kind, Path]:
        return {
            kind: self.file.parent / name
            for kind, name in layout_of(self.settings.format, side).schemas.items()
        }

    def record_names(self, side: Side) -> dict[Kind, str]:
        return layout_of(self.settings.format, side).records

    @cached_property
    def isolated(self) -> bool:
        """It puts `{prefix}` before its topics and group, so several can share one broker."""
        return self.takes("prefix")

    def waiver(self, requirement: str) -> str:
        """Why the team lets it go untested, however they typed its id; empty if they do not."""
        waivers = self.settings.signoff.waive.items()
        return next((why for id, why in waivers if fold(id) == fold(requirement)), "")

    def takes(self, *placeholders: str) -> bool:
        """Whether it is started with one of these."""
        texts = templates.texts(msgspec.to_builtins(self.settings.start))
        return any(not templates.placeholders(text).isdisjoint(placeholders) for _, text in texts)

    @property
    def blind(self) -> dict[View, str]:
        sql = self.settings.sql
        views: dict[View, tuple[object, str]] = {
            "replica": (sql.replica, "sql.replica"),
            "checkpoints": (sql.checkpoints, "sql.checkpoints"),
            "waiting": (sql.waiting, "sql.waiting"),
            "outbox": (sql.unfinished, "sql.unfinished"),
            "metrics": (self.settings.metrics, "metrics.url"),
            "groups": (self.settings.topics.downstream_groups, "topics.downstream_groups"),
        }
        return {view: setting for view, (given, setting) in views.items() if not given}

    @property
    def kafka(self) -> dict[str, str]:
        """The librdkafka properties with which the harness connects."""
        if not self.starts:
            return self.fill_all(self.settings.kafka)
        properties = {"bootstrap.servers": "{bootstrap_servers}"}
        if self.wants_sasl:
            properties |= {
                "security.protocol": "SASL_PLAINTEXT",
                "sasl.mechanism": "{sasl_mechanism}",
                "sasl.username": "{sasl_username}",
                "sasl.password": "{sasl_password}",
            }
        return self.fill_all(properties | self.settings.kafka)

    @property
    def database_url(self) -> str:
        return self.fill(self.settings.sql.url or "{database_url}")

    @property
    def group(self) -> str:
        return self._prefixed(self.settings.topics.group or GROUP)

    @property
    def downstream_groups(self) -> list[str]:
        return [self.fill(group) for group in self.settings.topics.downstream_groups]

    @cached_property
    def topics(self) -> dict[str, str]:
        """Each default topic, with the target's name for it."""
        given = self.settings.topics
        names = {topic: topic for topic in (*SOURCE_TOPIC.values(), *OUT_TOPIC.values())}
        names |= {SOURCE_TOPIC[kind]: name for kind, name in given.incoming.items()}
        names |= {OUT_TOPIC[kind]: name for kind, name in given.outgoing.items()}
        one_for_all = isinstance(given.dead_letters, str) and "{topic}" not in given.dead_letters
        names[DEAD_LETTER_TOPIC] = str(given.dead_letters) if one_for_all else DEAD_LETTER_TOPIC
        return {topic: self._prefixed(name) for topic, name in names.items()}

    @cached_property
    def letter_sources(self) -> dict[str, str]:
        """Each topic of dead letters that is for one source alone, with that source's default name."""
        names = self._letter_topic_of_each
        return {name: topic for topic, name in names.items() if list(names.values()).count(name) == 1}

    @cached_property
    def letter_topics(self) -> list[str]:
        """None where dead letters are rows of a table."""
        if self.settings.sql.dead_letters:
            return []
        return list(dict.fromkeys(self._letter_topic_of_each.values()))

    @cached_property
    def _letter_topic_of_each(self) -> dict[str, str]:
        given = self.settings.topics.dead_letters
        stock = "{topic}-dlt" if self.settings.dead_letters.layout == "spring" else DEAD_LETTER_TOPIC
        names = {}
        for kind, topic in SOURCE_TOPIC.items():
            name = (given.get(kind) if isinstance(given, dict) else given) or stock
            names[topic] = (
                self.fill(name, topic=self.topic(topic)) if "{topic}" in name else self._prefixed(name)
            )
        return names

    @cached_property
    def default_topics(self) -> dict[str, str]:
        """The default name of each of the target's topics."""
        names = {name: topic for topic, name in self.topics.items()}
        return names | dict.fromkeys(self.letter_topics, DEAD_LETTER_TOPIC)

    def topic(self, default_name: str) -> str:
        return self.topics.get(default_name) or self._values["prefix"] + default_name

    def type_name(self, kind: Kind) -> str:
        return self.settings.format.types.get(kind, kind)

    def launch(self, port: int) -> Launch:
        start = self.settings.start
        if start is None:
            raise InputError("there is no command to start the sync with", self.file, field="start")
        return Launch(
            [self.fill(word, port=str(port)) for word in start.command],
            self.fill_all(start.env, port=str(port)),
            self.folder,
            start.ready_url and self.fill(start.ready_url, port=str(port)),
        )

    @property
    def folder(self) -> Path:
        """Where its commands run."""
        return self.file.parent / (self.fill(self.settings.start.folder) if self.settings.start else ".")

    def require_consent(self) -> None:
        if not (self.starts or self.settings.allow_writes):
            problem = (
                "a run writes test records to this sync's topics, and nothing was written: "
                "put `allow_writes = true` at the top of the file if that is allowed"
            )
            raise InputError(problem, self.file, field="allow_writes")

    def fill(self, template: str, **more: str) -> str:
        return templates.fill(template, self._values | more)

    def fill_all(self, table: dict[str, str], **more: str) -> dict[str, str]:
        return {key: self.fill(template, **more) for key, template in table.items()}

    def redact(self, text: str) -> str:
        return templates.redact(text, self._secrets)

    def shown(self, template: str) -> str:
        """Text that is meant for a report, so the values of its variables are hidden only if they are secret."""
        document = msgspec.to_builtins(self.settings)
        return templates.redact(
            self.fill(template), templates.secrets_in([document, self._values], every_variable=False)
        )

    def _prefixed(self, name: str) -> str:
        return self.fill(name if "prefix" in templates.placeholders(name) else "{prefix}" + name)

    @cached_property
    def _values(self) -> dict[str, str]:
        values = {"python": sys.executable} | (self.site.placeholders() if self.site else {})
        if self.wants_sasl and self.site and self.site.sasl:
            values["bootstrap_servers"] = self.site.sasl.bootstrap_servers
        return values | {"prefix": values.get("prefix", "") if self.isolated else ""}

    @cached_property
    def _secrets(self) -> dict[str, str]:
        settings = [msgspec.to_builtins(build.settings) for build in (self, self.old) if build]
        return templates.secrets_in([*settings, self._values])
