"""`python -m acceptance.mutants NAME ARGUMENTS...` is `handbook-sync ARGUMENTS...` with that bug in it."""

import os
import sys

from sqlalchemy import text

from acceptance.mutants import find
from reference_sync.cli import main
from reference_sync.postgres.database import begin, connect
from reference_sync.postgres.schema import migrate

# The reference's constraints would stop some bugs from showing, and a wrong sync need not have them.
_DROP_CONSTRAINTS = """
    DROP INDEX IF EXISTS countries_active_alpha2, countries_active_alpha3, countries_active_numeric,
        currencies_active_code, currencies_active_numeric, languages_active_alpha2, languages_active_alpha3;
    ALTER TABLE regions DROP CONSTRAINT IF EXISTS regions_country_id_fkey;
    ALTER TABLE cities DROP CONSTRAINT IF EXISTS cities_country_id_fkey;
"""

chosen, arguments = find(sys.argv[1]), sys.argv[2:]
changes = chosen.migration if arguments == ["migrate"] else ""
if chosen.breaks in ("AC4", "AC7", "R6") and "--migrate" in arguments:
    changes = _DROP_CONSTRAINTS
if changes:
    engine = connect(os.environ["HANDBOOK_SYNC_DATABASE_URL"])
    migrate(engine)
    with begin(engine) as connection:
        connection.execute(text(changes))
    engine.dispose()
main(arguments, chosen.parts)
