"""`synclab signoff`: the whole use case in seven parts, and a result for each of its requirements."""
