select to_json(run) from (
    select id, number, pipeline, status, created_at, scheduled_for, submitted_by, retry_of,
        (select millrace.now()) as now
    from millrace.runs
    where ($1::text is null or pipeline = $1)
        and ($2::text is null or state = $2)
        and ($3::text is null or strpos(lower(pipeline), lower($3)) > 0 or starts_with(id::text, lower($3)))
        and number < $4
    order by number desc
    limit $5
) as run
