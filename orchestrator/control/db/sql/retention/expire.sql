-- Counts what is past its time, and removes it if $remove. At most $limit runs go at once. Called
-- under the engine's lock, so none is being retried. Most of a run's rows are left to `purge`.
with old_runs as (
    select id from millrace.runs
    where finished_at < (select millrace.now()) - $runs_seconds::bigint * interval '1 second'
        and not exists (select from millrace.webhooks where run_id = id)
        and not exists (select from millrace.removals where run_id = id)
    order by number
    limit $limit
), old_logs as (
    select run_id, lines from millrace.log_heads join millrace.runs on id = run_id
    where (finished_at < (select millrace.now()) - $logs_seconds::bigint * interval '1 second'
            or id in (select id from old_runs))
        and exists (select from millrace.log_chunks where run_id = id)
        and not exists (select from millrace.removals where run_id = id)
    order by number
    limit $limit
), old_cache as (
    select store, key from millrace.cache
    where used_at < (select millrace.now()) - $artifacts_seconds::bigint * interval '1 second'
), doomed as (
    select id from old_runs where $remove
),
runs as (delete from millrace.runs where id in (select id from doomed)),
removals as (
    insert into millrace.removals (run_id, last_line, due_at)
    select id, null, '-infinity'::timestamptz from doomed
    union all
    select run_id, lines, '-infinity' from old_logs
    where $remove and run_id not in (select id from doomed)
),
cache as (
    delete from millrace.cache
    where $remove
        and used_at < (select millrace.now()) - $artifacts_seconds::bigint * interval '1 second'
),
checkpoints as (
    delete from millrace.checkpoints
    where $remove
        and saved_at < (select millrace.now()) - $artifacts_seconds::bigint * interval '1 second'
        and saved_at < all (select created_at from millrace.runs where finished_at is null)
),
revoked as (
    delete from millrace.revoked_executors
    where $remove and revoked_at < (select millrace.now()) - interval '30 days'
)
select json_build_object(
    'runs', (select count(*) from old_runs),
    'log_lines', (select coalesce(sum(lines), 0) from old_logs),
    'cache_entries', (select count(*) from old_cache)
)
