"""`synclab down`"""

from simulator.stacks.kept import take_down
from synclab.commands.common import JsonFlag, finish


def command(as_json: JsonFlag = False) -> None:
    """Stop the servers of `synclab up`, and delete their data."""
    removed = take_down()
    text = "The local stack is stopped and its data deleted." if removed else "No stack is up."
    finish("pass", {"removed": removed}, text, as_json=as_json)
