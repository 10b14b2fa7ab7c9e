"""What can go wrong between the harness and a target. The text never holds a secret."""

from simulator.core.errors import SetupError


class ProbeError(SetupError):
    """The target's database, metrics or registry did not answer as its file says."""


class PageError(ProbeError):
    """Of a page of metrics, which the sync serves itself."""


class Misconfigured(SetupError):
    """A right or a setting is missing. Trying again is no use, so no barrier waits and no verdict is given."""


class TargetLimit(SetupError):
    """This run cannot be made on this target, through no fault of the sync. Another run may be."""
