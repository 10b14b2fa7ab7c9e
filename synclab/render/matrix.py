"""The matrix of mutants, for a terminal and for a pipeline."""

from collections.abc import Sequence

from acceptance.checker.verdict import worst
from acceptance.engine.criteria import CRITERIA
from acceptance.proof import SEARCH, SIGN_OFF, MutantResult
from synclab.render.folder import Conclusion
from synclab.render.terminal import table_lines

_MUTANT_KEYS = ("name", "breaks", "ruling", "caught", "caught_by", "part", "description")
_VARIANT_KEYS = ("name", "verdict", "description")
_MARKS = {"fail": "x", "pass": ".", "inconclusive": "?", None: " "}


def report_matrix(rows: Sequence[MutantResult], stack: str, seed: int) -> Conclusion:
    keys = {
        "stack": stack,
        "seed": seed,
        "mutants": [{key: getattr(row, key) for key in _MUTANT_KEYS} for row in rows if row.breaks],
        "variants": [{key: getattr(row, key) for key in _VARIANT_KEYS} for row in rows if not row.breaks],
    }
    return Conclusion(worst(row.verdict for row in rows), keys, matrix_text(rows))


def matrix_text(rows: Sequence[MutantResult]) -> str:
    mutants, variants = [row for row in rows if row.breaks], [row for row in rows if not row.breaks]
    lines = []
    if mutants:
        numbers = " ".join(criterion[2:] for criterion in CRITERIA)
        head = ("mutant", "breaks", f"AC {numbers}", "search", "sign-off", "scenarios that fail")
        lines += table_lines([head, *map(_mutant_cells, mutants)])
        lines.append("x fails  . passes  ? inconclusive  obs. observability")
        lines.append("† wrong only by the reference's own choices\n")
    lines += table_lines([(row.name, row.verdict, row.first_finding) for row in variants])
    lines += [
        f"{row.name} was NOT caught at {row.breaks}: {row.description}" for row in mutants if not row.caught
    ]
    caught, passing = sum(row.caught for row in mutants), sum(row.verdict == "pass" for row in variants)
    lines.append(f"\n{caught}/{len(mutants)} mutants caught, {passing}/{len(variants)} legal variants pass")
    return "\n".join(lines)


def _mutant_cells(row: MutantResult) -> Sequence[str]:
    marks = " ".join(_MARKS[row.verdicts.get(criterion)] for criterion in CRITERIA)
    scenarios = [judge for judge in row.caught_by if judge not in (*CRITERIA, SEARCH, SIGN_OFF)]
    named = ", ".join(scenarios[:2]) + (f" and {len(scenarios) - 2} more" if len(scenarios) > 2 else "")
    breaks = f"{row.breaks}{'†' * row.ruling}" if len(str(row.breaks)) < 6 else "obs."
    return row.name, breaks, f"   {marks}", _MARKS[row.verdicts.get(SEARCH)], row.part, named
