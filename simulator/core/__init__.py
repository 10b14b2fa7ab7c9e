"""What every other part speaks of: handbooks, faults, messages, the history and the rig."""
