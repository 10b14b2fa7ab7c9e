"""What `check` found, a line each in the form that editors jump to."""

from typing import Any

from acceptance.harness.checking import Checked
from scenarios.captures.capture import counted
from simulator.core.errors import InputError
from simulator.core.text import encodable
from synclab.reports.folder import Conclusion
from synclab.reports.text import plain


def report_checked(checked: Checked, *, strict: bool) -> Conclusion:
    found = [("error", each) for each in checked.mistakes] + [("warning", each) for each in checked.warnings]
    found.sort(key=lambda pair: (str(pair[1].file), pair[1].line or 0))
    counts = {"file": len(checked.files), "mistake": len(checked.mistakes), "warning": len(checked.warnings)}
    summary = ", ".join(counted(count, noun) for noun, count in counts.items())
    keys = {
        "files": [encodable(str(file)) for file in checked.files],
        "errors": list(map(_keys, checked.mistakes)),
        "warnings": list(map(_keys, checked.warnings)),
    }
    text = "\n".join([*(plain(f"{word}: {each}") for word, each in found), summary])
    return Conclusion("fail" if checked.mistakes or (strict and checked.warnings) else "pass", keys, text)


def _keys(found: InputError) -> dict[str, Any]:
    texts = {"file": str(found.file), "field": found.field, "problem": found.problem}
    return {"line": found.line} | {key: encodable(text) for key, text in texts.items()}
