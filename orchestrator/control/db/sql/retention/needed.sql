-- The objects that something still needs. A dry run has left expired cache entries in place.
with kept_runs as (
    select id from millrace.runs
    where finished_at is null
        or finished_at >= (select millrace.now())
            - least($runs_seconds::bigint, $artifacts_seconds::bigint) * interval '1 second'
), needed (object) as (
    select unnest(objects) from millrace.tasks
        where run_id in (select id from kept_runs) and objects <> '{}'
    union all select unnest(objects) from millrace.run_specs
        where run_id in (select id from kept_runs)
    union all select unnest(objects) from millrace.cache
        where not $dry_run
            or used_at >= (select millrace.now()) - $artifacts_seconds::bigint * interval '1 second'
    union all select object from millrace.checkpoints
    union all select unnest(objects) from millrace.model_versions
    union all select digest from millrace.plugins
    union all select unnest(objects) from millrace.pipeline_revisions
)
select to_json(object) from (select distinct object from needed) as found
