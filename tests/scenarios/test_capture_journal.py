"""A journal is replayed in commit order, and a capture is saved whole or not at all."""

import json
from pathlib import Path

import pytest

from scenarios.dumps import read_captures
from scenarios.dumps.capture import JournalDecision, JournalEntry
from scenarios.dumps.headers import LEFT_OUT
from scenarios.dumps.saving import save_capture
from scenarios.script import Drain
from simulator.core.actions import Action
from simulator.core.errors import UserError
from simulator.core.handbooks import COUNTRY_NOT_FOUND, SOURCE_TOPIC
from simulator.core.messages import Message

RELEASED, EXHAUSTED, STILL_WAITING = (
    Message(SOURCE_TOPIC["city"], b"c", b"\xff%d" % offset, (), 0, offset, 5) for offset in range(3)
)
COUNTRY = Message(SOURCE_TOPIC["country"], b"k", b"{}", (), 0, 0, 9)
ARCHIVE, OVERWRITE = Action("archive", "country", "k"), Action("overwrite", "country", "k", "m1")
JOURNAL = [
    JournalEntry(JournalDecision(id, 1000 + id, "ThirdParty", outcome, code), step)
    for id, (step, outcome, code) in enumerate(
        [
            (RELEASED, "waiting", COUNTRY_NOT_FOUND),
            (EXHAUSTED, "waiting", COUNTRY_NOT_FOUND),
            (STILL_WAITING, "waiting", COUNTRY_NOT_FOUND),
            (EXHAUSTED, "dead-lettered", COUNTRY_NOT_FOUND),
            (COUNTRY, "created", None),
            (RELEASED, "created", None),
            (ARCHIVE, "archived", None),
            (COUNTRY, "skipped-duplicate", None),
            (OVERWRITE, "auto-restored", None),
        ]
    )
]


def test_each_message_is_replayed_where_it_was_decided_also_from_overlapping_files(tmp_path):
    files = [tmp_path / "late.jsonl.gz", tmp_path / "early.jsonl"]
    save_capture(JOURNAL[4:], files[0], overwrite=False)
    save_capture(JOURNAL[:6], files[1], overwrite=False)
    capture = read_captures(files)
    steps = [EXHAUSTED, Drain(), COUNTRY, RELEASED, ARCHIVE, COUNTRY, OVERWRITE, STILL_WAITING]
    assert [step for _, step in capture.timeline] == steps
    assert "2 duplicates" in capture.notes[0]


def test_a_journal_is_not_mixed_with_dumps_of_the_same_topics(tmp_path):
    save_capture([*JOURNAL, COUNTRY], tmp_path / "both.jsonl", overwrite=False)
    with pytest.raises(UserError, match="one or the other"):
        read_captures([tmp_path / "both.jsonl"])


def test_a_capture_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        yield COUNTRY
        raise UserError("the broker went away")

    file = tmp_path / "capture.jsonl"
    file.write_text("old")
    failures = [
        ([COUNTRY], False, "--force"),
        (interrupted(), True, "went away"),
        ([], True, "nothing in this range"),
    ]
    for parts, overwrite, problem in failures:
        with pytest.raises(UserError, match=problem):
            save_capture(parts, file, overwrite=overwrite)
        assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    save_capture([COUNTRY], file, overwrite=True)
    assert read_captures([file]).messages == [COUNTRY]


def test_the_documented_lines_of_version_1_are_read_and_written_as_shown(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "incidents.md").read_text(encoding="utf-8")
    lines = page.split("```json\n")[1].split("```")[0]
    (tmp_path / "shown.jsonl").write_text(lines)
    capture = read_captures([tmp_path / "shown.jsonl"])
    message = Message(SOURCE_TOPIC["language"], b"ka", b"\xff", (("trace", LEFT_OUT),), 1, 7, 1772359201000)
    assert [step for _, step in capture.timeline] == [message, Action("archive", "language", "ka")]

    decisions = [JournalDecision(**json.loads(line)["journal"]) for line in lines.splitlines()[2:]]
    entries = map(JournalEntry, decisions, (step for _, step in capture.timeline))
    save_capture([*capture.state, *entries], tmp_path / "saved.jsonl", overwrite=False)
    saved = (tmp_path / "saved.jsonl").read_text()
    assert list(map(json.loads, saved.splitlines())) == list(map(json.loads, lines.splitlines()))
