"""`python -m acceptance.checker.page` prints docs/checks.md."""

from itertools import groupby

from acceptance.checker.catalogue import CHECKS, Check

_TOP = """# Checks

Each finding names one of these as its `check`. `make docs` writes this page from `acceptance/checker/catalogue.py`.

A check marked † rests on [a ruling of ours](rules.md): it fails the reference and a target with `strict = true`, and
is a note for any other sync. A check that needs more than Kafka is made only if the [target file](targets.md) shows it.
A message is *irregular* if reading it takes a ruling: it has no key, say, or a code with spaces around it.
A sync may drop it as invalid, but not if it applied or dead-lettered one that is irregular in the same field and way.
"""
_GIVES = {"binding": "fail", "ruling": "†", "untested": "inconclusive", "remark": "note"}


def _row(check: Check) -> str:
    gives = _GIVES[check.weight] + (f"; † if {check.unless}" if check.unless else "")
    return f"| `{check.name}` | {check.finds} | {gives} | {check.requirement} | {check.needs or ''} |\n"


def page() -> str:
    head = "| Check | Finds | Gives | Use case | Needs |\n|---|---|---|---|---|\n"
    groups = groupby(CHECKS.values(), lambda check: check.rule or "Any rule")
    return _TOP + "".join(f"\n## {rule}\n\n{head}{''.join(map(_row, checks))}" for rule, checks in groups)


if __name__ == "__main__":
    print(page(), end="")
