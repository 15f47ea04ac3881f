-- The same request again adds no revision. A changed schedule starts from now, so no past tick
-- fires.
with pipeline as (
    insert into millrace.pipelines as old (name, revision, schedule, fired_until, updated_at)
    values ($name, 1, $schedule::json, millrace.now(), millrace.now())
    on conflict (name) do update
    set revision = old.revision + 1,
        schedule = excluded.schedule,
        fired_until = case
            when old.schedule::text is distinct
            from excluded.schedule::text then excluded.fired_until
            else old.fired_until
        end,
        last_skip = null,
        updated_at = excluded.updated_at
    where not exists (
        select from millrace.pipeline_revisions
        where name = $name and revision = old.revision and request::text = $request
    )
    returning revision
)
insert into millrace.pipeline_revisions (name, revision, request, objects, created_at)
select $name, revision, $request::json, $objects, millrace.now() from pipeline
