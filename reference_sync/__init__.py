"""The reference handbook sync, `handbook-sync`."""
