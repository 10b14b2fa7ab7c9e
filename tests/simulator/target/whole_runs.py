"""With SYNCLAB_ALL_CRITERIA=1 each run of `accept` judges all nine criteria, in minutes."""

import os

from acceptance.engine.criteria import choose_criteria

IN_FULL = bool(os.environ.get("SYNCLAB_ALL_CRITERIA"))


def criteria(*quick):
    return choose_criteria(() if IN_FULL else quick)


def verdicts(result):
    return {criterion["id"]: criterion["verdict"] for criterion in result.criteria}
