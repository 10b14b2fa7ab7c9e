import os
import shutil

import pytest


def needs(program):
    """For a program that only the system's packages have. `.ci/run` installs those, so CI never skips."""
    return pytest.mark.skipif(not (shutil.which(program) or os.environ.get("CI")), reason=f"no {program}")
