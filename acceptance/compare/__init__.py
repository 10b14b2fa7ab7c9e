"""Sets saved runs, or two syncs, side by side.

`saved.py` reads the result of any command into one form, `figures.py` says when a figure is worse and when that may
be noise, and `changes.py` holds each run to the earlier ones of its kind. `--baseline` is such a comparison, of two
runs. `outputs.py` plays the same traffic to two syncs.
"""
