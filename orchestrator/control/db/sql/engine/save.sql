-- All that a turn did to runs, in one round trip. Each table's parameter is a JSON array of rows,
-- whose documents are strings, since unpacking JSON refuses \u0000. The lists of ids let the
-- updates use an index.
with runs as (
    update millrace.runs as run
    set state = new.state, status = new.status::json, finished_at = new.finished_at,
        version = $version
    from json_to_recordset($runs::json) as new (
        id uuid, state text, status text, finished_at timestamptz
    )
    where run.id = new.id and run.id = any($run_ids::uuid[])
), verdicts as (
    insert into millrace.verdicts (run_id, step, version, verdict)
    select run_id, step, $version, verdict::json
    from json_to_recordset($verdicts::json) as new (run_id uuid, step integer, verdict text)
    on conflict (run_id, step) do update set version = $version, verdict = excluded.verdict
), tasks as (
    insert into millrace.tasks (run_id, step, item, version, task, objects)
    select run_id, step, item, $version, task::json, objects
    from json_to_recordset($tasks::json) as new (
        run_id uuid, step integer, item integer, task text, objects text[]
    )
    on conflict (run_id, step, item) do update
    set version = $version, task = excluded.task, objects = excluded.objects
), started as (
    insert into millrace.attempts (
        id, run_id, step, step_name, item, number, rank, executor_id, executor_name, started_at
    )
    select id, run_id, step, step_name, item, number, coalesce(rank, -1), executor_id,
        executor_name, $now::text::timestamptz
    from json_to_recordset($started::json) as new (
        id uuid, run_id uuid, step integer, step_name text, item integer, number integer,
        rank integer, executor_id uuid, executor_name text
    )
), ended as (
    update millrace.attempts as attempt
    set finished_at = $now::text::timestamptz, failure = new.failure::json, usage = new.usage::json
    from json_to_recordset($ended::json) as new (id uuid, failure text, usage text)
    where attempt.id = new.id and attempt.id = any($ended_ids::uuid[])
), events as (
    insert into millrace.events (run_id, id, event)
    select run_id, id, event::json
    from json_to_recordset($events::json) as new (run_id uuid, id bigint, event text)
), cached as (
    insert into millrace.cache (store, key, output, objects, used_at)
    select distinct on (store, key) store, key, output::json, objects, $now::text::timestamptz
    from json_to_recordset($cache::json) as new (store uuid, key text, output text, objects text[])
    on conflict (store, key) do update
    set output = excluded.output, objects = excluded.objects, used_at = excluded.used_at
), webhooks as (
    insert into millrace.webhooks (run_id, event, url, due_at)
    select run_id, event, url, $now::text::timestamptz
    from json_to_recordset($webhooks::json) as new (run_id uuid, event bigint, url text)
)
update millrace.engine set version = $version
