"""AC3: a repeated MessageId changes and publishes nothing (R2).

Repeats carry a newer CreatedAt and another name, because R4 would hide a missing R2 otherwise.
"""

from collections.abc import Callable

import pytest

from acceptance.engine.case import Case
from acceptance.engine.criteria import cases_of


@pytest.mark.parametrize("case", cases_of(["AC3"]))
def test_ac3(check: Callable[[Case], None], case: Case) -> None:
    check(case)
