"""The `virtual` stack: the reference's own loops on an in-memory store and bus, in seeded, virtual time."""

from simulator.virtual.rig import VirtualWorlds

__all__ = ["VirtualWorlds"]
