"""A sync seen from outside, as a target file describes it."""

from simulator.target.codec import Codec
from simulator.target.codes import HeldCodes, codes_held_by
from simulator.target.errors import Misconfigured, ProbeError, TargetLimit
from simulator.target.loading import load_contract, load_target
from simulator.target.namespace import Namespace, RunNamespace
from simulator.target.probes import Probes
from simulator.target.reference import reference_target
from simulator.target.target import Launch, Sasl, Site, Target
from simulator.target.wire import Wire

__all__ = [
    "Codec",
    "HeldCodes",
    "Launch",
    "Misconfigured",
    "Namespace",
    "ProbeError",
    "Probes",
    "RunNamespace",
    "Sasl",
    "Site",
    "Target",
    "TargetLimit",
    "Wire",
    "codes_held_by",
    "load_contract",
    "load_target",
    "reference_target",
]
