"""The example with fields of its own, on real servers: whole, and with bugs in them."""

import pytest

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("on_the_session_s_servers")]
CASES = ("ac1-country-and-city", "ac7-own-codes")
BUGS = [
    ("messages.py", 'body.get(field) not in (None, "")', "body.get(field) or body.get(field) is False"),
    ("rules.py", "self._save(entry)  # R8", 'self._save(entry | {"details": kept(old) | entry["details"]})'),
    (
        "rules.py",
        "class Work:",
        'def kept(old):\n    return old["details"] if old and old["book"] == "country" else {}\nclass Work:',
    ),
    ("rules.py", 'row["details"].get("olympicCode")', "None"),
    ("target.toml", '"acceptance.example"]', '"files"]\nfolder = ".."'),
]


def test_the_example_passes(synclab, example):
    (example / "ours.yaml").write_text("""
        steps:
          - country: {id: fiji, alpha2: FJ, extra: {native_title: Viti}}
          - expect: {country: fiji, extra: {native_title: Viti}}
          - country: {id: fiji}
          - expect: {country: fiji, extra: {native_title: null}}
          - country: {id: tonga, alpha2: TO}
          - expect: {country: tonga, dead_letter: invalid-event}
    """)
    result = synclab("run", example / "own-fields.toml", *CASES, str(example / "ours.yaml"))
    assert [each["verdict"] for each in result.scenarios] == ["pass"] * 3, result.scenarios


def test_a_dropped_zero_a_kept_value_and_a_shared_code_each_fail(synclab, example):
    for name, old, new in BUGS:
        text = (example / name).read_text()
        assert old in text
        (example / name).write_text(text.replace(old, new))
    result = synclab("run", example / "own-fields.toml", *CASES)
    assert [each["verdict"] for each in result.scenarios] == ["fail", "fail"]
    for said in ("differs in MinorUnits", "keeps a value of NativeTitle", "took OlympicCode"):
        assert said in result.shown
