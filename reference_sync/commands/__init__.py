"""The subcommands of `handbook-sync`."""
