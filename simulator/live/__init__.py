"""Any sync on real Kafka, seen only as its target file allows."""

from simulator.live.rig import LiveRig
from simulator.live.worlds import LiveWorlds, RunningWorld, open_live_worlds

__all__ = ["LiveRig", "LiveWorlds", "RunningWorld", "open_live_worlds"]
