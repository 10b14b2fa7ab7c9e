"""`synclab up`"""

import shlex

from simulator.stacks.kept import TOPICS, bring_up
from synclab.commands import flags
from synclab.commands.console import finish
from synclab.render.folder import Conclusion


def command(as_json: flags.Json = False) -> None:
    """Start Kafka and PostgreSQL, and keep them for later commands and your own use."""
    kept, started = bring_up()
    topics = "\n              ".join(TOPICS)
    text = f"""\
The local stack is {"up" if started else "already up"}. Later commands reuse it; `synclab down` removes it.

  Kafka       {kept.bootstrap_servers}
  PostgreSQL  {kept.database_url}
  Topics      {topics}
  Logs        {kept.folder}

To run the reference sync on it:

  export HANDBOOK_SYNC_BOOTSTRAP_SERVERS={kept.bootstrap_servers}
  export HANDBOOK_SYNC_DATABASE_URL={shlex.quote(kept.database_url)}
  handbook-sync run --migrate"""
    result = {
        "stack": "local",
        "bootstrap_servers": kept.bootstrap_servers,
        "database_url": kept.database_url,
        "topics": TOPICS,
        "logs": kept.folder,
    }
    finish(Conclusion("pass", result, text), as_json)
