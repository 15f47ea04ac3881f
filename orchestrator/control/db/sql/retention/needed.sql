-- The objects that something still needs. $1 and $2 are the seconds for which runs and
-- artifacts are kept. $3 says that this is a dry run, which has left expired cache entries in place.
with kept_runs as (
    select id from millrace.runs
    where finished_at is null
        or finished_at >= (select millrace.now()) - least($1::bigint, $2::bigint) * interval '1 second'
), needed (object) as (
    select unnest(objects) from millrace.tasks where run_id in (select id from kept_runs) and objects <> '{}'
    union all select unnest(objects) from millrace.run_specs where run_id in (select id from kept_runs)
    union all select unnest(objects) from millrace.cache
        where not $3 or used_at >= (select millrace.now()) - $2::bigint * interval '1 second'
    union all select object from millrace.checkpoints
    union all select unnest(objects) from millrace.model_versions
    union all select digest from millrace.plugins
    union all select unnest(objects) from millrace.pipeline_revisions
)
select to_json(object) from (select distinct object from needed) as found
