"""A run as an entry of any report: its columns, its JSON keys, and what leads from a failure to its cause."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from acceptance.engine.conclusions import unmet_alone
from acceptance.engine.remarks import remark_lines
from acceptance.engine.running import Run, Subject
from acceptance.engine.schemas import SCHEMA_CHECK
from acceptance.engine.strikes import points_struck
from scenarios import library
from scenarios.format import limits
from scenarios.loading import read_file
from scenarios.writing import dump_scenario
from simulator.core.findings import Finding
from simulator.core.history import Setup
from simulator.core.text import encodable
from synclab.render.folder import HISTORY, RunFolder
from synclab.render.strikes import strike_keys, strike_table
from synclab.render.text import clipped, plain
from synclab.render.timeline import timeline
from synclab.render.tree import Rated

_FINDINGS_IN_JSON = 100
_UNCOUNTED = ("waived", "not applicable")
# In bytes. A larger scenario could pass a limit of the reader, so the run's own command is given instead.
_SURELY_READABLE = min(limits.FILE_BYTES, 2 * limits.VALUES)


class CaseWriter:
    """Saves each run's history. `command` gives what repeats a run that `synclab run` cannot."""

    def __init__(
        self,
        runs: Sequence[Run],
        folder: RunFolder,
        subject: Subject,
        command: Callable[[Run], str],
        logs: Path | None = None,
    ) -> None:
        self._folder, self._subject, self._command, self._logs = folder, subject, command, logs
        self._alone = len(runs) == 1
        # Histories that are judged again may be of several syncs, and each keeps its own.
        self._of_several = len({_whose(run.history.setup) for run in runs}) > 1
        self._taken = {file.stem for file in folder.path.glob("again/*.yaml")}  # this run's own input
        self._read = cache(read_file)

    def entry(self, run: Run, group: str = "", *, charted: bool = True) -> Rated:
        name, setup, script = run.history.name, run.history.setup, run.script
        # A column is shown wherever its case is, and is a key in JSON.
        columns = {
            "known_failure": script.known_failure,
            "sync": _whose(setup) if self._of_several else "",
            "struck": points_struck(run.strikes) if run.strikes else "",
        }
        stem = self._free_stem(f"{group} {name}")
        history = self._folder.put(HISTORY if self._alone else f"histories/{stem}.json", run.history.pieces())
        with history.open("rb") as written:
            digest = file_digest(written, "sha256").hexdigest()
        is_history = run.file is not None and run.file.suffix.lower() == ".json"
        logs = [] if is_history else [str((self._logs or self._folder.logs) / log) for log in setup.logs]
        doubt = "" if is_history else _doubt(run)
        again = self._again(run, stem)
        leads = {"No rule was broken": doubt, "Logs": ", ".join(logs), "Again": again}
        findings = sorted(run.findings, key=lambda finding: finding.severity)
        keys = {
            "name": encodable(name),
            "verdict": run.verdict,
            **{key: encodable(value) or None for key, value in columns.items()},
            "failed_as_expected": run.failed_as_expected,
            "sync": encodable(setup.sync),
            "strict": setup.strict,
            "checked": not run.checked_nothing,
            "not_applicable": encodable(run.not_applicable) or None,
            "findings": list(map(finding_keys, findings[:_FINDINGS_IN_JSON])),
            "no_rule_broken": encodable(doubt) or None,
            "logs": list(map(encodable, logs)),
            "again": encodable(again),
            "history": encodable(str(history)),
            "history_sha256": digest,
            **strike_keys(run),
        }
        described = [clipped(" ".join(script.description.split()), 2000)] if script.description else []
        saved = f"History: {history.relative_to(self._folder.path)}"
        passed = run.verdict == run.judgement.verdict == "pass"
        return Rated(
            name,
            run.status,
            group or name,
            reason=_reason(run),
            columns={key: value for key, value in columns.items() if value},
            findings=findings,
            leads={key: lead for key, lead in leads.items() if lead and not passed},
            figures=[*strike_table(run), *([*described, *timeline(run)] if charted else ()), saved],
            seconds=run.seconds,
            anchor=f"case-{stem}",
            keys=keys,
        )

    def _again(self, run: Run, stem: str) -> str:
        # `run` reads no log and no page of metrics, and a history that was judged again has no steps.
        watched = any(finding.check != SCHEMA_CHECK for finding in run.history.findings or ())
        if run.judgement.verdict == "pass" or not run.counts or not run.script.steps or watched:
            return self._command(run)
        # A part of `accept` or `signoff` shortens the reference's retries on real servers, and `run` does not.
        if run.part and not self._subject.target and run.history.setup.stack != "virtual" and _retried(run):
            return self._command(run)
        if not (words := list(self._in_its_file(run))):
            text = dump_scenario(replace(run.script, name=encodable(run.script.name))).encode()
            if len(text) > _SURELY_READABLE:
                return self._command(run)
            words = [str(self._folder.put(f"again/{stem}.yaml", text))]
        return shlex.join(["synclab", "run", *words, *self._subject.flags(), "--seed", str(run.script.seed)])

    def _in_its_file(self, run: Run) -> Iterator[str]:
        """Nothing if no file holds the steps that were run: they came from a pipe, or a fault was swapped."""
        file, script = run.file, run.script
        if not file or not file.is_file() or file.is_relative_to("/dev") or plain(script.name) != script.name:
            return
        held = self._read(file, script.seed).scripts
        if any(each.name == script.name and each.steps == script.steps for each in held):
            by_name = _is_bundled(file) and not Path(file.stem).exists()
            yield file.stem if by_name else re.sub("^-", "./-", str(file))
            yield from ("--name", script.name) if held[1:] else ()

    def _free_stem(self, name: str) -> str:
        base = stem = "-".join(re.findall("[a-z0-9]+", name.lower())[:6])[:60] or "scenario"
        number = 1
        while stem in self._taken:
            number += 1
            stem = f"{base}-{number}"
        self._taken.add(stem)
        return stem


def _is_bundled(file: Path) -> bool:
    return library.path(file.stem) == file.absolute()


def _retried(run: Run) -> bool:
    return any(each.rule == "R5" for each in run.findings) or any(
        each.rule == "R5" or each.outcome == "waiting" for each in run.judgement.judged_inputs
    )


def _doubt(run: Run) -> str:
    if not (lines := unmet_alone(run)):
        return ""
    if run.file and _is_bundled(run.file):
        return f"what failed is the `expect` at {', '.join(f'{run.file.name}:{line}' for line in lines[:5])}"
    places = (f"{run.file}:{line}" if run.file else f"line {line}" for line in lines[:5])
    return f"the test may be wrong. See the `expect` at {', '.join(places)}"


def _reason(run: Run) -> str:
    if run.failed_as_expected:
        return f"expected failure: {run.script.known_failure}"
    titles = (finding.title for finding in run.findings if finding.severity == run.verdict)
    return (
        run.waiver
        or run.not_applicable
        or next(titles, "" if run.verdict == "pass" else "nothing was judged")
    )


def _whose(setup: Setup) -> str:
    return f"{setup.sync} on {setup.stack}, held to {held_to(setup)}"


def held_to(setup: Setup) -> str:
    return "the use case and the reference's own choices" if setup.strict else "the use case only"


def finding_keys(finding: Finding) -> dict[str, Any]:
    return {key: encodable(getattr(finding, key)) for key in ("severity", "check", "rule", "title")}


def score(cases: Sequence[Rated]) -> str:
    """Such as "2/2 cases, 1 waived"."""
    counts = Counter(case.status for case in cases)
    others = {word: counts.pop(word) for word in _UNCOUNTED if word in counts}
    passed = f"{counts['pass'] + counts['expected failure']}/{counts.total()} cases"
    return ", ".join([passed, *(f"{count} {word}" for word, count in others.items())])


def remarks(cases: Sequence[Rated], severity: str) -> list[str]:
    counted = (case for case in cases if case.status not in _UNCOUNTED)
    found = ((clipped(case.label, 40), finding) for case in counted for finding in case.found(severity))
    return list(map(clipped, remark_lines(found)))


def uncounted(cases: Sequence[Rated]) -> list[str]:
    return [
        clipped(f"{'Scenario' if it.label == it.name else it.label} {it.status}, as {it.reason}: {it.name}")
        for it in cases
        if it.status in _UNCOUNTED
    ]
