"""A run's history stands for a dump: its messages, and what its sync published."""

import json
from pathlib import Path

import pytest

from acceptance.engine.running import Subject, open_worlds, run_and_judge
from scenarios import library
from scenarios.loading import parse_scenario
from simulator.core.errors import UserError
from tests.audit.productions import opened
from tests.synclab.test_incident_commands import synclab  # noqa: F401

SCENARIO = """
steps:
  - country: {id: peru, name: Peru, alpha2: PE}
  - archive: {country: peru}
  - country: {id: peru, name: Perú}
  - city: {id: oslo, name: Oslo, country: norway}
  - drain
  - country: {id: norway, name: Norway, alpha2: "NO"}
"""


def saved(mutant=None, text=SCENARIO):
    with open_worlds(Subject("virtual", mutant=mutant)) as worlds:
        history = run_and_judge(worlds, parse_scenario(text, "s.yaml")).history
    Path("history.json").write_bytes(history.encode())
    return Path("history.json")


def story(result):
    return [(entry["outcome"], bool(entry["production"])) for entry in result["records"][0]["messages"]]


@pytest.mark.parametrize(("mutant", "differs"), [(None, False), ("no-restore", True)])
def test_what_the_sync_published_is_held_against_the_rules(synclab, mutant, differs):  # noqa: F811
    result = synclab("explain", saved(mutant), "--id", "peru", "--json", code=int(differs))
    assert story(result) == [("created", False), ("archived", False), ("auto-restored", differs)]


def test_a_history_that_was_laid_out_anew_keeps_its_drains_and_dead_letters(synclab):  # noqa: F811
    file = saved()
    file.write_text(json.dumps(json.loads(file.read_text()), indent=2, sort_keys=True))
    result = synclab("explain", file, "--name", "oslo", "--json")
    assert story(result) == [("waiting", False), ("dead-lettered", False)]


@pytest.mark.parametrize("name", ["future-timestamp", "iso-race"])
def test_a_right_sync_is_not_blamed_for_an_overwrite_or_a_race(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with opened([saved(text=library.path(name).read_text())]) as (_, audit):
        assert (bool(audit.compared), audit.bugs) == (True, 0)


@pytest.mark.parametrize(
    ("change", "files", "words"),
    [
        (lambda text: text[:-40], 1, "history.json: this is not a saved history"),
        (lambda text: text.replace('"version":3', '"version":99'), 1, "version: is 99"),
        (str, 2, "give it alone"),
    ],
)
def test_a_history_that_cannot_be_used_says_why(synclab, change, files, words):  # noqa: F811
    file = saved()
    file.write_text(change(file.read_text()))
    with pytest.raises(UserError, match=words):
        synclab("explain", *[file] * files, "--id", "peru")
