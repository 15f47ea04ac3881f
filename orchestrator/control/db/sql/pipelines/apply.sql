-- The same request again adds no revision. A changed schedule starts from now, so no past tick fires.
with pipeline as (
    insert into millrace.pipelines as old (name, revision, schedule, fired_until, updated_at)
    values ($1, 1, $2::json, millrace.now(), millrace.now())
    on conflict (name) do update
    set revision = old.revision + 1,
        schedule = excluded.schedule,
        fired_until = case
            when old.schedule::text is distinct from excluded.schedule::text then excluded.fired_until
            else old.fired_until
        end,
        last_skip = null,
        updated_at = excluded.updated_at
    where not exists (
        select from millrace.pipeline_revisions where name = $1 and revision = old.revision and request::text = $3
    )
    returning revision
)
insert into millrace.pipeline_revisions (name, revision, request, objects, created_at)
select $1, revision, $3::json, $4, millrace.now() from pipeline
