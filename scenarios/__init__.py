"""The scenario format, its runner, capture import and the bundled library."""
