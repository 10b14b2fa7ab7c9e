"""Talent as a sync meets it: a source with its own truth, and traffic with faults."""

from simulator.talent.encoding import dotnet_time, event, message_ids
from simulator.talent.profiles import FAULTS, PROFILES, check_rates, rates_of
from simulator.talent.table import DENSE, Size, TalentTables
from simulator.talent.traffic import Traffic
from simulator.talent.truth import Talent

__all__ = [
    "DENSE",
    "FAULTS",
    "PROFILES",
    "Size",
    "Talent",
    "TalentTables",
    "Traffic",
    "check_rates",
    "dotnet_time",
    "event",
    "message_ids",
    "rates_of",
]
