"""What `check` found, a line each in the form that editors jump to."""

from typing import Any

from acceptance.engine.checking import Checked
from scenarios.dumps.capture import counted
from simulator.core.errors import InputError
from simulator.core.text import encodable
from synclab.render.folder import Conclusion
from synclab.render.text import plain


def report_checked(checked: Checked) -> Conclusion:
    found = sorted(checked.mistakes, key=lambda each: (str(each.file), each.line or 0))
    summary = f"{counted(len(checked.files), 'file')}, {counted(len(found), 'mistake')}"
    keys = {
        "files": [encodable(str(file)) for file in checked.files],
        "errors": list(map(_keys, checked.mistakes)),
    }
    text = "\n".join([*(plain(f"error: {each}") for each in found), summary])
    return Conclusion("fail" if found else "pass", keys, text)


def _keys(found: InputError) -> dict[str, Any]:
    texts = {"file": str(found.file), "field": found.field, "problem": found.problem}
    return {"line": found.line} | {key: encodable(text) for key, text in texts.items()}
