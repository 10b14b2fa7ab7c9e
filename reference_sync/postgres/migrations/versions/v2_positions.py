"""How far the incoming topics are stored and the outgoing ones published; lasting marks for past overwrites."""

from alembic import op

revision = "2"
down_revision = "1"

SCHEMA = """
-- The journal may be long, and is read whole.
SET LOCAL statement_timeout = 0;
SET LOCAL enable_seqscan = on;

CREATE TABLE positions (
    topic text NOT NULL,
    partition integer NOT NULL,
    lap bigint NOT NULL,
    next_offset bigint NOT NULL,
    PRIMARY KEY (topic, partition)
);
INSERT INTO positions
SELECT topic, partition, 1, "offset" + 1 FROM journal WHERE id IN (
    SELECT max(id) FROM journal WHERE origin = 'ThirdParty' AND attempts = 1 GROUP BY topic, partition
);

CREATE TABLE published (
    topic text PRIMARY KEY,
    topic_id text NOT NULL,
    ends bigint[] NOT NULL
);
COMMENT ON COLUMN published.topic_id IS 'Empty if the topic may lack records, and must be compared with the replica';
INSERT INTO published
SELECT 'pin.handbook.' || handbook || '.v1', '', '{}' FROM (VALUES
    ('countries', EXISTS (SELECT FROM countries)),
    ('regions', EXISTS (SELECT FROM regions)),
    ('cities', EXISTS (SELECT FROM cities)),
    ('currencies', EXISTS (SELECT FROM currencies)),
    ('languages', EXISTS (SELECT FROM languages))
) AS handbooks (handbook, filled) WHERE filled;

INSERT INTO marks
SELECT DISTINCT 'handbook-sync:' || entity_type || ':' || earlier.message_id, timestamptz 'infinity'
FROM journal AS overwrite JOIN journal AS earlier USING (entity_type, external_id)
WHERE overwrite.origin = 'ReplayOverwrite' AND earlier.id < overwrite.id
AND earlier.outcome IN ('created', 'updated', 'auto-restored', 'skipped-stale', 'skipped-duplicate')
ON CONFLICT (key) DO UPDATE SET marked_at = excluded.marked_at;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
