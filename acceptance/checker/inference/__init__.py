"""From a history to facts: which input caused which output, each input's outcome, and when it could act.

This is the one place where order matters, and `infer` is that order. Nothing here makes a finding.
"""

from acceptance.checker.inference import letters, versions, waiting
from acceptance.checker.inference.attribution import Attribution
from acceptance.checker.inference.clocks import TimePrecision
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.irregular import note_accepted
from acceptance.checker.inference.losses import settle_silent
from acceptance.checker.inference.outputs import gather_outputs
from acceptance.checker.inference.region_parts import derive_parts
from acceptance.checker.inference.regions import RegionParts
from acceptance.checker.inference.repeats import blame_repeats
from acceptance.checker.inference.rows import match_rows
from acceptance.checker.inference.skips import settle_skipped
from simulator.core.handbooks import KINDS, Kind
from simulator.core.history import History


def infer(history: History, clock: TimePrecision | None = None) -> Facts:
    facts = Facts(history, clock)
    gather_outputs(facts)
    letters.gather_letters(facts)
    # A city's time depends on its country's, and a region's on its cities'.
    _trace(facts, *(kind for kind in KINDS if kind not in ("city", "region")))
    waiting.allow_for_waiting(facts)
    _trace(facts, "city")
    silent = settle_skipped(facts)
    derive_parts(facts)
    _trace(facts, "region")
    for region in facts.records["region"].values():
        RegionParts(facts, region).settle()
    facts.holders.add(facts.every_record())
    letters.settle_rejected(facts)
    note_accepted(facts)
    settle_silent(facts, silent)
    blame_repeats(facts)
    return facts


def _trace(facts: Facts, *kinds: Kind) -> None:
    for kind in kinds:
        for record in facts.records[kind].values():
            Attribution(facts, record).run()
            versions.find_disorder(facts, record)
            if kind == "city":
                waiting.wait_for_country(facts, record)
            versions.narrow_spans(record)
            versions.add_unpublished_actions(facts, record)
            versions.settle_applied(facts, record)
            if "replica" not in facts.setup.blind:
                match_rows(facts, record)
