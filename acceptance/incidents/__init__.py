"""From a topic dump to the cause: replay, explain, and the comparison with production."""
