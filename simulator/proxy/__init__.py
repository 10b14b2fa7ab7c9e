"""What stands between a sync and its servers, and can stop it at an exact point of its work.

`link.py`      carries the bytes of one server's connections, and can be made slow or dead.
`reader.py`    is what a link needs of a protocol: whole requests, the *points* that they hold, and whether the
               server did their work. What a reader cannot read passes unchanged.
`postgres.py`  finds the commit of each transaction that wrote, and each statement. `sql.py` reads the statements.
`kafka.py`     finds each produce, end of a transaction and offset commit, and keeps clients on the link.
`striker.py`   lists the points that pass, and strikes at the one that a fault is aimed at.

A point is named by what it holds, such as `commit of cities + outbox`, so a timer's traffic does not shift it.
"""

import sys
from importlib import import_module


def _import_without(name: str, hidden: str) -> None:
    loaded = sys.modules.get(hidden)
    sys.modules[hidden] = None  # type: ignore[assignment]
    try:
        import_module(name)
    finally:
        del sys.modules[hidden]
        if loaded:
            sys.modules[hidden] = loaded


# If kio finds Hypothesis it prepares for tests, which takes seconds and leaves a folder in the user's directory.
_import_without("kio.static.primitive", "hypothesis.strategies")
