CREATE TABLE IF NOT EXISTS entry (
    book text,
    source_id text,
    title text NOT NULL,
    short_code char(2),
    long_code char(3),
    number smallint,
    symbol text,
    zone text,
    country text,
    region text,
    retired boolean NOT NULL,
    changed_at timestamptz NOT NULL,
    details jsonb NOT NULL,
    PRIMARY KEY (book, source_id)
);
CREATE UNIQUE INDEX IF NOT EXISTS entry_short_code ON entry (book, short_code) WHERE NOT retired;
CREATE UNIQUE INDEX IF NOT EXISTS entry_long_code ON entry (book, long_code) WHERE NOT retired;
CREATE UNIQUE INDEX IF NOT EXISTS entry_number ON entry (book, number) WHERE NOT retired;

CREATE TABLE IF NOT EXISTS progress (
    book text,
    source_id text,
    state text NOT NULL,
    message_id text NOT NULL,
    message_at timestamptz NOT NULL,
    PRIMARY KEY (book, source_id)
);
CREATE TABLE IF NOT EXISTS handled (book text, message_id text, PRIMARY KEY (book, message_id));
CREATE TABLE IF NOT EXISTS sighting (book text, source_id text, PRIMARY KEY (book, source_id));

CREATE TABLE IF NOT EXISTS parked (
    id bigserial PRIMARY KEY,
    city text NOT NULL,
    country text NOT NULL,
    record jsonb NOT NULL,
    tries integer NOT NULL,
    since timestamptz NOT NULL,
    next_try timestamptz NOT NULL
);
CREATE TABLE IF NOT EXISTS to_send (id bigserial PRIMARY KEY, record jsonb NOT NULL);

CREATE TABLE IF NOT EXISTS failed (source_id text, content bytea, error text NOT NULL);
