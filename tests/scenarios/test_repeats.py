import pytest

from scenarios.loading import parse_scenario, read_text


def test_a_repeat_gives_what_writing_it_out_gives():
    repeated = """
steps:
  - Repeat:
      for: {n: 2, code: [NO, SE]}
      steps:
        - country: {id: land-<n>, alpha2: <code>}
        - burst:
            - repeat: {for: {m: 2}, steps: [city: {id: town-<n>-<m>, country: land-<n>}]}
"""
    written = """
steps:
  - country: {id: land-1, alpha2: NO}
  - burst: [city: {id: town-1-1, country: land-1}, city: {id: town-1-2, country: land-1}]
  - country: {id: land-2, alpha2: SE}
  - burst: [city: {id: town-2-1, country: land-2}, city: {id: town-2-2, country: land-2}]
"""
    assert parse_scenario(repeated, "s") == parse_scenario(written, "s")


def test_a_repeat_may_use_an_examples_column():
    text = (
        "examples: [c: XAA, c: XAB]\nsteps: [repeat: {for: {n: 3}, steps: [currency: {id: <n>, code: <c>}]}]"
    )
    assert [len(script.messages) for script in read_text(text, "s").scripts] == [3, 3]


@pytest.mark.parametrize(
    ("repeat", "said"),
    [
        ("3", "write it as"),
        ("{for: {n: 3}}", "write it as"),
        ("{for: {n: 3}, steps: []}", "repeat.steps: expected a list"),
        ("{for: {n: 0}, steps: [drain]}", "repeat.for.n: expected a count"),
        ("{for: {n: 3, m: [a]}, steps: [drain]}", "n has 3, m has 1"),
        ("{for: {name: 2}, steps: [currency: {id: <nam>, code: XAA}]}", "`repeat` has no column for <nam>"),
        ("{for: {n: 9999}, steps: [repeat: {for: {m: 9999}, steps: [drain]}]}", "over the limit"),
    ],
)
def test_a_wrong_repeat_is_told_with_its_line(repeat, said, monkeypatch):
    monkeypatch.setattr("scenarios.format.limits.VALUES", 30_000)
    (mistake,) = read_text(f"steps:\n  - repeat: {repeat}", "s.yaml").mistakes
    assert (said in str(mistake), mistake.line) == (True, 2), mistake
