"""A file a rule. Each reads the facts and yields drafts of findings; none depends on another having run."""

from acceptance.checker.rules import (
    checkpoints,
    dead_letters,
    r01_contract,
    r02_duplicate,
    r03_validity,
    r04_stale,
    r05_country_first,
    r06_iso,
    r07_geography,
    r08_apply,
    r09_region,
    r10_atomicity,
    r12_administrator,
    r13_reconciliation,
)

# Within a round findings are shown in this order, so what mostly follows from something else comes last.
RULES = (
    r01_contract.check,
    r02_duplicate.check,
    r03_validity.check,
    r04_stale.check,
    r05_country_first.check,
    r06_iso.check,
    r07_geography.check,
    r08_apply.check,
    r09_region.check,
    r10_atomicity.check,
    r12_administrator.check,
    r13_reconciliation.check,
    dead_letters.check,  # R11 is about dead letters alone
    checkpoints.check,
    r10_atomicity.check_downstream,
)
