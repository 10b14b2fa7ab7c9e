"""From a dump to the story of a record, the causes of dead letters, a replay, or a regression test."""
