"""The criteria AC1-AC9, the checker that judges a history, and the tools built on it."""
