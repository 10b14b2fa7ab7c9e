"""The steps of an upgrade themselves. What a step loses or changes breaks one of the rules, and is found there."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft
from acceptance.checker.inference.facts import Facts

_REQUIREMENTS = {"upgrade": "upgrade", "rollback": "rollback"}


def check(facts: Facts) -> Iterator[Draft]:
    for moment, release in facts.barriers.releases:
        rule = _REQUIREMENTS.get(release.step, "upgrade-rolling")
        if release.refusal:
            title = (
                "the old build did not start on the new build's database, so the new one was started again"
            )
            yield Draft("rollback-refused", title, moment, None, release.refusal.splitlines(), rule=rule)
        if release.failure:
            first, *log = release.failure.splitlines()
            title = f"the step {release.step} broke off: {first}"
            yield Draft("upgrade-failed", title, moment, None, log, rule=rule)
