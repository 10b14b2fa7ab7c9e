"""The errors that pass by themselves, and that a server is made to refuse work with."""

from typing import NamedTuple


class PassingError(NamedTuple):
    at: tuple[str, ...]  # where it can come
    words: str
    fatal: bool = False  # the connection ends with it
    times: int = 1  # in a row, if the sync tries again at once. A few quick tries must not be its last


_POSTGRES = ("postgres",)
ERRORS = {
    "40001": PassingError(_POSTGRES, "could not serialize access due to concurrent update", times=4),
    "40P01": PassingError(_POSTGRES, "deadlock detected", times=4),
    "53100": PassingError(_POSTGRES, "could not extend file: No space left on device"),
    "53300": PassingError(_POSTGRES, "sorry, too many clients already", fatal=True),
    "57014": PassingError(_POSTGRES, "canceling statement due to statement timeout"),
    "57P01": PassingError(_POSTGRES, "terminating connection due to administrator command", fatal=True),
    "NOT_ENOUGH_REPLICAS": PassingError(("produce",), "too few replicas are in sync", times=4),
    "REQUEST_TIMED_OUT": PassingError(("produce", "end", "offsets"), "the request timed out"),
    # Clients do not try again by themselves after this one, so the sync hears of it.
    "UNKNOWN_SERVER_ERROR": PassingError(("produce", "fetch"), "the broker failed on a partition"),
    "REBALANCE_IN_PROGRESS": PassingError(("classic offsets",), "the group is rebalancing"),
}


def errors_of(*places: str) -> tuple[str, ...]:
    return tuple(code for code, error in ERRORS.items() if set(places) & set(error.at))
