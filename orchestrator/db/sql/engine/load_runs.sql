-- Each run's rows that are newer than `since`. At -1 that is the whole run, with its spec.
select json_build_object(
    'id', run.id,
    'status', run.status,
    'spec', (select spec from millrace.run_specs where run_id = run.id and wanted.since < 0),
    'verdicts', (
        select coalesce(json_agg(json_build_array(step, verdict)), '[]')
        from millrace.verdicts where run_id = run.id and version > wanted.since
    ),
    'tasks', (
        select coalesce(json_agg(json_build_array(step, item, task) order by step, item), '[]')
        from millrace.tasks where run_id = run.id and version > wanted.since
    )
)
from unnest($1::uuid[], $2::bigint[]) as wanted (id, since)
join millrace.runs as run using (id)
