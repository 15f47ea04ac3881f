-- Their state follows in `save`.
with new as (
    select * from json_to_recordset($runs::json) as new (
        id uuid, pipeline text, scheduled_for timestamptz, submitted_by text, retry_of uuid,
        idempotency_key text, request_digest text, spec text, request text, objects text[]
    )
), runs as (
    insert into millrace.runs (
        id, pipeline, state, version, status, created_at, scheduled_for, submitted_by, retry_of,
        idempotency_key, request_digest
    )
    select id, pipeline, 'queued', 0, '{}', $now::text::timestamptz, scheduled_for, submitted_by,
        retry_of,
        idempotency_key, request_digest
    from new
), staged as (
    delete from millrace.removals where run_id = any(array(select id from new))
)
insert into millrace.run_specs (run_id, spec, request, objects) select id, spec::json,
    request::json, objects from new
