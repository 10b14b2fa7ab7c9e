"""The faults that a run does to a sync and its servers.

`kinds.py`     declares each once: what it hits, its cure, the stacks that can cause it, what it needs of a world.
`real.py`      starts and cures each on real servers, as `simulator/virtual/world.py` does in memory.
`in_force.py`  follows which have begun and are not yet cured.

A `Fault`, as scenarios and histories store it, names a kind or its cure, with the instance and the trigger.
"""
