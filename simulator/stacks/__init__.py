"""Kafka and PostgreSQL for a sync to run on."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from simulator.core.errors import SetupError
from simulator.stacks.embedded import open_embedded
from simulator.stacks.kept import find_kept
from simulator.stacks.local import open_cluster, open_local
from simulator.stacks.stack import Share, Stack

__all__ = ["Share", "Stack", "open_stack"]


@contextmanager
def open_stack(name: str | None, logs: Path | None = None, *, private: bool = False) -> Iterator[Stack]:
    """With no name: `local`.

    `local` is the stack of `synclab up` when there is one, unless `private` asks for servers of its own.
    """
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as opened:
        if name == "docker":
            from simulator.stacks.docker import open_docker  # slow to import

            stack = opened.enter_context(open_docker(logs))
        elif name == "embedded":
            stack = opened.enter_context(open_embedded(logs))
        elif name == "cluster":
            stack = opened.enter_context(open_cluster(logs))
        elif name not in ("local", None):
            raise SetupError(f"the stack {name} has no servers; use local, cluster, docker or embedded")
        elif not private and (kept := find_kept()):
            stack = kept.stack()
        else:
            stack = opened.enter_context(open_local(logs))
        yield opened.enter_context(closing(stack))
