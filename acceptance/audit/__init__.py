"""Judge production: which records are wrong now, why, and what mends them.

The checker holds a run in memory and knows all that was done. Here there may be ten million messages, and only a
window on them. So each source is read once into a `store` on disk, and judged a record at a time:

    dumps or servers -> facts -> store -> a record's trace -> divergences -> causes, with their repairs

Nothing is simulated. What production shows of a record, its events and its row, is taken as what happened. Each state
needs a message that could cause it (`versions`, `rows`), and each message needs a state, a dead letter or a rule that
skips it (`messages`). A race therefore needs no excuse: either winner has a cause, and the loser a dead letter.
Codes, countries and regions tie records together. They are few, and stay in memory (`ties`, `regions`).

Absence proves something only where the sources would have shown it, and `sight` says where that is. Elsewhere a
record is not checked. What may still be on its way is in flight until the lag allowed has passed.

Each divergence names a check of the checker's catalogue, which decides whether it is a bug or a † ruling.
"""
