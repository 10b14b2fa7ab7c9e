"""Any sync on real Kafka, seen only as its target file allows."""

from simulator.live.factory import AttachedRigs, LiveRigs, open_live_rigs
from simulator.live.rig import LiveRig

__all__ = ["AttachedRigs", "LiveRig", "LiveRigs", "open_live_rigs"]
