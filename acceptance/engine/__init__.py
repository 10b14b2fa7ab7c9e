"""Runs cases: each gets a world, is recorded there, and is judged.

`case.py` says what a case is, and `jobs.py` runs many, side by side where the worlds allow. `running.py` is one run.
"""
