"""What keeps the running service on the one server that takes writes, through a failover."""

from collections.abc import Callable


class Failover:
    # libpq's target_session_attrs. Of several hosts in the URL, it also picks the primary.
    session = "read-write"
    # Goes before the relay's reads. It deletes nothing, but fails wherever a delete would: also behind a
    # pooler, or if the server became read-only after we connected.
    if_writable = "WITH writable AS (DELETE FROM outbox WHERE false) "

    def after_failure(self, close_connections: Callable[[], None]) -> None:
        """A session that is open may stay read-only, or on a standby, long after new ones are well again."""
        close_connections()
