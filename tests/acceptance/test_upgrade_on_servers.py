"""Upgrades of real processes. `make upgrade` runs the one from the last release."""

import pytest

from acceptance.engine.running import Subject, run_and_judge, target_of
from acceptance.mutants import find
from scenarios import library
from scenarios.loading import load_scenario, parse_scenario
from simulator.core.errors import SetupError
from simulator.live import LiveWorlds
from simulator.target import reference_target
from simulator.target.builds import with_old_build

pytestmark = pytest.mark.servers
RUN_SQL = "import sys, psycopg; psycopg.connect(sys.argv[1], autocommit=True).execute(sys.argv[2])"
THERE_AND_BACK = """
steps:
  - country: {id: land, name: First, alpha2: XA, message_id: first}
  - fault: upgrade
  - currency: {id: coin, code: XAA, message_id: first}
  - fault: rollback
  - country: {id: land, name: Repeat, message_id: first}
  - currency: {id: coin, name: Repeat, message_id: first}
  - expect: {currency: coin, outcome: skipped-duplicate}
"""


def sql(statement):
    return ["{python}", "-c", RUN_SQL, "{database_url}", statement]


def there_and_back(stack, changes):
    target = with_old_build(reference_target(name="new", changes=changes), reference_target())
    with LiveWorlds(stack, target) as worlds:
        return run_and_judge(worlds, parse_scenario(THERE_AND_BACK, "s.yaml")).judgement


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("migrate_back", "notes"),
    [(sql("ALTER SCHEMA moved RENAME TO public"), []), long(None, ["rollback-refused"])],
)
def test_each_build_is_seen_through_its_own_file(stack, migrate_back, notes):
    """The new build's tables are in another schema, so no query of one file works on the other's."""
    theirs = reference_target().settings.sql
    queries = {key: getattr(theirs, key) for key in ("checkpoints", "waiting", "unfinished")}

    def moved(queries):
        return {key: query.replace("FROM ", "FROM moved.") for key, query in queries.items()}

    once = "DO $$ BEGIN ALTER SCHEMA public RENAME TO moved; EXCEPTION WHEN invalid_schema_name THEN END $$"
    changes = {
        "start": {"migrate": sql(once), "env": {"PGOPTIONS": "-c search_path=moved"}},
        "upgrade": {"migrate_back": migrate_back},
        "sql": {**moved(queries), "replica": moved(theirs.replica)},
    }
    judgement = there_and_back(stack, changes)
    assert (judgement.verdict, [each.check for each in judgement.findings]) == ("pass", notes)


def test_a_migration_that_breaks_on_old_rows_fails_with_its_words(stack):
    breaking = sql("ALTER TABLE IF EXISTS countries ADD COLUMN flag text NOT NULL")
    (finding,) = there_and_back(stack, {"start": {"migrate": breaking}}).findings
    assert (finding.severity, finding.check) == ("fail", "upgrade-failed")
    assert "start.migrate of new failed with exit code 1" in finding.title
    assert "contains null values" in "".join(finding.evidence)


@pytest.mark.long
def test_a_new_build_that_starts_nowhere_is_wrong_input(stack):
    with pytest.raises(SetupError, match="new exited with code 2"):
        there_and_back(stack, {"start": {"env": {"HANDBOOK_SYNC_RETRIES": "many"}}})


@pytest.mark.parametrize(
    ("mutant", "case", "checks"),
    [
        ("old-outbox-rows-unread", "upgrade-with-unsent-events", {"stored-not-published"}),
        long("migration-drops-marks", "upgrade-under-traffic", {"duplicate-applied"}),
        long("new-key-for-marks", "upgrade-under-traffic", {"duplicate-applied"}),
        long("migration-cuts-times", "upgrade-under-traffic", {"replica-differs"}),
        long("migration-drops-waiting-cities", "upgrade-with-waiting-cities", {"lost"}),
        long("other-locks", "rolling-upgrade", {"region-republished", "stale-applied"}),
    ],
)
def test_each_mutant_fails_for_its_own_reason(stack, mutant, case, checks):
    with LiveWorlds(stack, target_of(Subject(mutant=mutant))) as worlds:
        first = run_and_judge(worlds, load_scenario(library.path(case))).findings[0]
    assert (first.severity, first.rule) == ("fail", find(mutant).breaks)
    assert first.check in checks
    assert any("operator" in line for line in first.evidence)
