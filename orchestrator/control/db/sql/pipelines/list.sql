select to_json(pipeline) from (
    select name, revision, request, schedule, paused, fired_until, last_skip, updated_at,
        (select millrace.now()) as now
    from millrace.pipelines join millrace.pipeline_revisions using (name, revision)
    where $name::text is null or name = $name
    order by name
) as pipeline
