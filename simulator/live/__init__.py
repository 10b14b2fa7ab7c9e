"""Any sync on real Kafka, seen only as its target file allows."""

from simulator.live.lab import AttachedLab, LiveLab, open_live_lab
from simulator.live.rig import LiveRig

__all__ = ["AttachedLab", "LiveLab", "LiveRig", "open_live_lab"]
