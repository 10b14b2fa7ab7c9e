"""How much worse than a baseline's a run's lag may be."""

from typing import Literal

TOLERANCE = 0.25
NOISE_MS = 10
# The longest lag is one event's, and so mostly chance.
COMPARED: tuple[Literal["p50", "p95", "p99"], ...] = ("p50", "p95", "p99")


def allowed_lag(earlier_ms: float) -> float:
    return earlier_ms * (1 + TOLERANCE) + NOISE_MS
