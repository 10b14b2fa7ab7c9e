"""`synclab down`"""

from simulator.stacks.kept import take_down
from synclab.commands import flags
from synclab.commands.console import finish
from synclab.render.folder import Conclusion


def command(as_json: flags.Json = False) -> None:
    """Stop the servers of `synclab up`, and delete their data."""
    removed = take_down()
    text = "The local stack is stopped and its data deleted." if removed else "No stack is up."
    finish(Conclusion("pass", {"removed": removed}, text), as_json)
