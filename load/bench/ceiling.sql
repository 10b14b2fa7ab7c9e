-- The rows that the reference writes for new cities, made inside the server in one transaction.
-- Each copies a real city and its journal entry, under new ids that are as scattered as UUIDs.
WITH pattern AS MATERIALIZED (
    SELECT city.name, city.country_id, city.region_id, city.time_zone, city.last_event_ticks,
           entry.topic, entry.value, entry.origin, entry.broker_time
    FROM cities AS city JOIN journal AS entry ON entry.external_id = city.id
    WHERE city.id = %(pattern)s
), ids AS MATERIALIZED (
    SELECT number, id, reverse(id) AS message_id
    FROM generate_series(1, %(count)s) AS number, CAST(CAST(md5(number::text) AS uuid) AS text) AS id
), new_cities AS (
    INSERT INTO cities (id, name, country_id, region_id, time_zone, last_event_ticks, is_archived)
    SELECT id, name, country_id, region_id, time_zone, last_event_ticks + number, false FROM ids, pattern
), new_checkpoints AS (
    INSERT INTO checkpoints (entity_type, external_id, status, last_event_id, last_event_ticks, seen_window)
    SELECT 'city', id, 'Synced', message_id, last_event_ticks + number, 0 FROM ids, pattern
), new_marks AS (
    INSERT INTO marks (key, marked_at)
    SELECT 'handbook-sync:city:' || message_id, now() FROM ids
), new_outbox AS (
    INSERT INTO outbox (topic, key, value)
    SELECT %(topic)s, convert_to(id, 'UTF8'), %(published)s FROM ids
)
INSERT INTO journal (
    received_at, origin, topic, partition, "offset", broker_time, key, value,
    entity_type, external_id, message_id, outcome, attempts, event_id
)
SELECT now(), origin, topic, 0, number, broker_time, convert_to(id, 'UTF8'), value,
       'city', id, message_id, 'created', 1, message_id
FROM ids, pattern
