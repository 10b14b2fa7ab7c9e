"""A team's Prometheus rules, evaluated by the real promtool."""

import re
import subprocess
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml

from acceptance.signoff.series import STEP_SECONDS, STEPS
from simulator.core.errors import InputError, SetupError
from simulator.stacks.promtool import promtool

_SECONDS = 60
# Prometheus adds these when it scrapes, so no page has them. The one sync here is taken to match.
_OF_THE_TARGET = "job|instance|namespace|pod|container|service|app|cluster|env|environment|endpoint"
_TEXT = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)"""
_TARGET_MATCHER = re.compile(rf"(?<=[{{,])\s*(?:{_OF_THE_TARGET})\s*=~?\s*{_TEXT}\s*,?")
_NO_SERIES = re.compile(
    rf"{_TEXT}|#.*|\[[^\]]*\]|\b(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)", re.IGNORECASE
)
_NAME = re.compile(r"(?<![\w.:])[A-Za-z_:][\w:]*(?![\w:]|\s*\()")
_OPERATORS = {"and", "or", "unless", "bool", "offset", "atan2", "inf", "nan", "group_left", "group_right"}


class Rule(NamedTuple):
    name: str
    is_alert: bool
    expression: str
    series: frozenset[str]


class AlertRules:
    def __init__(self, files: Sequence[Path]) -> None:
        self._groups: list[dict[str, Any]] = []
        self.rules: list[Rule] = []
        for file in files:
            self._read(file)
        self.series = {name for rule in self.rules for name in rule.series}

    def _read(self, file: Path) -> None:
        try:
            documents = list(yaml.safe_load_all(file.read_text(encoding="utf-8-sig")))
            # Kubernetes' PrometheusRule holds the same groups under `spec`.
            groups = [group for each in documents if each for group in each.get("spec", each)["groups"]]
            for group in groups:
                group["name"] = str(len(self._groups))
                self._groups.append(group)
                self.rules += map(_adopt, group["rules"])
        except yaml.MarkedYAMLError as error:
            raise InputError(
                str(error.problem), file, error.problem_mark.line + 1 if error.problem_mark else None
            ) from None
        except (yaml.YAMLError, UnicodeError, AttributeError, KeyError, TypeError):
            raise InputError(
                "these are not Prometheus rules: `groups` of `rules`, each with an `expr`", file
            ) from None
        if not groups:
            raise InputError("it holds no rules", file)
        done = self._promtool("check", "rules", "rules.yml")
        if done.returncode:
            raise InputError(f"Prometheus would not load it: {done.stderr.strip()[-400:]}", file)

    def unknown_series(self, scraped: Collection[str]) -> dict[str, set[str]]:
        """For each rule, the series that it needs and that were neither scraped nor can be recorded."""
        lacking = {rule.name: set[str]() for rule in self.rules}
        for _ in self.rules:  # a recorded series may rest on one that is recorded further down
            for rule in self.rules:
                for name in rule.series.difference(scraped, ["up", "ALERTS"]):
                    lacking[rule.name] |= lacking.get(name, {name})
        return lacking

    def firing(self, series: Iterable[dict[str, str]]) -> set[str]:
        """promtool only compares, so it is told to expect no alert, and then names those that fired."""
        end = f"{STEP_SECONDS * (STEPS - 1)}s"
        fired = {"expr": f'max_over_time(ALERTS{{alertstate="firing"}}[{end}])', "eval_time": end}
        up = {"series": "up", "values": f"1+0x{STEPS}"}
        test = {"interval": f"{STEP_SECONDS}s", "input_series": [*series, up], "promql_expr_test": [fired]}
        whole = {"rule_files": ["rules.yml"], "evaluation_interval": f"{STEP_SECONDS}s", "tests": [test]}
        done = self._promtool("test", "rules", "test.yml", test=whole)
        names = set(re.findall(r'alertname="((?:\\.|[^"\\])*)"', done.stdout + done.stderr))
        if done.returncode and not names:
            raise SetupError(f"promtool could not evaluate the rules: {(done.stdout + done.stderr)[-400:]}")
        return names

    def _promtool(self, *words: str, test: object = None) -> subprocess.CompletedProcess[str]:
        with TemporaryDirectory() as folder:
            for name, content in ("rules.yml", {"groups": self._groups}), ("test.yml", test):
                Path(folder, name).write_text(yaml.safe_dump(content, width=2**31 - 1))
            return subprocess.run(
                [promtool(), *words], cwd=folder, capture_output=True, text=True, timeout=_SECONDS
            )


def _adopt(rule: dict[str, Any]) -> Rule:
    rule.pop("keep_firing_for", None)  # it starts no alert, and older versions of promtool refuse it
    rule["expr"] = expression = _TARGET_MATCHER.sub("", str(rule["expr"]))
    bare = re.sub(r"\{[^}]*\}", " ", _NO_SERIES.sub(" ", expression))
    series = frozenset(name for name in _NAME.findall(bare) if name.lower() not in _OPERATORS)
    return Rule(str(rule.get("alert") or rule["record"]), "alert" in rule, expression, series)
