select to_json(run) from (
    select id, number, pipeline, status, created_at, scheduled_for, submitted_by, retry_of,
        millrace.now() as now
    from millrace.runs where id = $run
) as run
