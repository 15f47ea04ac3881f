select to_json(pipeline) from (
    select name, revision, request, schedule, paused, fired_until, last_skip, updated_at, (select millrace.now()) as now
    from millrace.pipelines join millrace.pipeline_revisions using (name, revision)
    where $1::text is null or name = $1
    order by name
) as pipeline
