"""A sync's metrics, summed over its instances and over their restarts."""

from simulator.core.handbooks import Metric


class Counters:
    def __init__(self) -> None:
        self._totals: dict[Metric, float] = {}
        self._last: dict[int | None, list[dict[Metric, float]]] = {}
        self.fell = False  # by no restart that was told of

    def note(self, instance: int | None, pages: list[dict[Metric, float]]) -> None:
        for reading, last in zip(pages, self._last.get(instance) or [{}] * len(pages), strict=True):
            # A counter that fell has been restarted by someone else.
            restarted = any(value < last.get(metric, 0) for metric, value in reading.items())
            self.fell |= restarted
            for metric, value in reading.items():
                growth = value if restarted else value - last.get(metric, 0)
                self._totals[metric] = self._totals.get(metric, 0) + growth
        self._last[instance] = pages

    def restart(self, instance: int) -> None:
        self._last.pop(instance, None)

    def totals(self) -> dict[Metric, float]:
        return dict(self._totals)
