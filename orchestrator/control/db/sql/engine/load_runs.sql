-- Each run's rows that are newer than `since`. At -1 that is the whole run, with its spec. They
-- come one by one, since no value in Postgres can be over 1 GB, and a run can.
select json_build_array(run.id, part)
from unnest($runs::uuid[], $versions::bigint[]) as wanted (id, since)
join millrace.runs as run using (id)
cross join lateral (
    select json_build_object('status', run.status)
    union all
    select json_build_object('spec', spec) from millrace.run_specs
    where run_id = run.id and wanted.since < 0
    union all
    select json_build_object('verdict', json_build_array(step, verdict))
    from millrace.verdicts where run_id = run.id and version > wanted.since
    union all
    select json_build_object('expansion', json_build_array(step, expansion))
    from millrace.expansions where run_id = run.id and version > wanted.since
    union all
    select json_build_object('task', json_build_array(step, item, task))
    from millrace.tasks where run_id = run.id and version > wanted.since
) as parts (part)
