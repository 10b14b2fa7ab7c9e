from itertools import count
from types import SimpleNamespace

from simulator.live import deadlines


def test_a_long_wait_is_told_of_even_while_the_sync_gains_ground(monkeypatch, capsys):
    seconds, left = count(), iter(range(40, -1, -1))
    monkeypatch.setattr(deadlines, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    sync = SimpleNamespace(
        target=SimpleNamespace(deadline=30), session_left=lambda: 0, trouble=lambda stalled: None
    )
    deadlines.Deadlines(sync).reach("the backlog", lambda: (next(left), ""))
    told = capsys.readouterr().err.splitlines()
    assert len(told) == next(seconds) // 30 > 1
    assert all(line.startswith("Still waiting for the backlog.") for line in told)
