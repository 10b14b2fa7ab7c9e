"""A team's Prometheus rules, evaluated by the real promtool."""

import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from acceptance.signoff.rules import Rule, Selector, read_rule
from acceptance.signoff.series import STEP_SECONDS, STEPS
from simulator.core.errors import InputError, SetupError
from simulator.stacks.promtool import promtool

_SECONDS = 60
_NUMBER = "synclab_rule"  # a label that tells which rule fired


class AlertRules:
    def __init__(self, files: Sequence[Path]) -> None:
        self._groups: list[dict[str, Any]] = []
        self.rules: list[Rule] = []
        self._fired: dict[str, set[Rule]] = {}
        for file in files:
            self._read(file)

    def _read(self, file: Path) -> None:
        try:
            documents = list(yaml.safe_load_all(file.read_text(encoding="utf-8-sig")))
            # Kubernetes' PrometheusRule holds the same groups under `spec`.
            groups = [group for each in documents if each for group in each.get("spec", each)["groups"]]
            for group in groups:
                self._adopt(group)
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

    def _adopt(self, group: dict[str, Any]) -> None:
        """Older versions of promtool refuse a few keys, none of which decides whether an alert fires."""
        group["name"], shared = str(len(self._groups)), group.pop("labels", None) or {}
        group.pop("query_offset", None)
        # Copied, since a YAML anchor makes two rules one object.
        group["rules"] = [{**rule, "labels": shared | (rule.get("labels") or {})} for rule in group["rules"]]
        for rule in group["rules"]:
            rule.pop("keep_firing_for", None)
            self.rules.append(read_rule(len(self.rules), rule))
            if "alert" in rule:
                rule["labels"][_NUMBER] = str(self.rules[-1].number)
        self._groups.append(group)

    def under(self, rule: Rule) -> list[Rule]:
        """The rule, and those that record what it rests on."""
        found = [rule]
        for reader in found:
            read = (
                it
                for it in self.rules
                if not it.is_alert and any(one.reads(it.name) for one in reader.selectors)
            )
            found += [it for it in read if it not in found]
        return found

    def selectors_under(self, rule: Rule) -> list[Selector]:
        return [selector for each in self.under(rule) for selector in each.selectors]

    def firing(self, series: Iterable[tuple[str, dict[str, str]]]) -> set[Rule]:
        """Of these series, each under its name."""
        selectors = {selector for rule in self.rules for selector in rule.selectors}
        read = [each for name, each in series if any(selector.reads(name) for selector in selectors)]
        if (key := repr(read)) not in self._fired:
            self._fired[key] = self._evaluate(read)
        return self._fired[key]

    def _evaluate(self, series: list[dict[str, str]]) -> set[Rule]:
        """promtool only compares, so it is told to expect no alert, and then names those that fired."""
        end = f"{STEP_SECONDS * (STEPS - 1)}s"
        fired = {"expr": f'max_over_time(ALERTS{{alertstate="firing"}}[{end}])', "eval_time": end}
        test = {"interval": f"{STEP_SECONDS}s", "input_series": series, "promql_expr_test": [fired]}
        whole = {"rule_files": ["rules.yml"], "evaluation_interval": f"{STEP_SECONDS}s", "tests": [test]}
        done = self._promtool("test", "rules", "test.yml", test=whole)
        numbers = re.findall(rf'{_NUMBER}="(\d+)"', done.stdout + done.stderr)
        if done.returncode and not numbers:
            raise SetupError(f"promtool could not evaluate the rules: {(done.stdout + done.stderr)[-400:]}")
        return {self.rules[int(number)] for number in numbers}

    def _promtool(self, *words: str, test: object = None) -> subprocess.CompletedProcess[str]:
        with TemporaryDirectory() as folder:
            for name, content in ("rules.yml", {"groups": self._groups}), ("test.yml", test):
                Path(folder, name).write_text(yaml.safe_dump(content, width=2**31 - 1))
            return subprocess.run(
                [promtool(), *words], cwd=folder, capture_output=True, text=True, timeout=_SECONDS
            )
