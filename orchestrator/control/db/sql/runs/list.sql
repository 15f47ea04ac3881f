select to_json(run) from (
    select id, number, pipeline, status, created_at, scheduled_for, submitted_by, retry_of,
        (select millrace.now()) as now
    from millrace.runs
    where ($pipeline::text is null or pipeline = $pipeline)
        and ($state::text is null or state = $state)
        and ($search::text is null
            or strpos(lower(pipeline), lower($search)) > 0
            or starts_with(id::text, lower($search)))
        and number < $before
    order by number desc
    limit $limit
) as run
