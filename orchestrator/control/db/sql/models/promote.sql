-- Points the alias at the version, unless $date is a run's and the alias stands for a later one.
-- Gives the version that the alias then points at.
with moved as (
    insert into millrace.model_aliases as old (name, alias, version, updated_at, as_of)
    select name, $alias, version, millrace.now(), least($date::text::timestamptz, millrace.now())
    from millrace.model_versions where name = $name and version = $version
    on conflict (name, alias) do update
    set version = excluded.version,
        as_of = excluded.as_of,
        earlier = case
            when old.version = excluded.version then old.earlier
            else old.version || old.earlier[:99]
        end,
        updated_at = case
            when old.version = excluded.version then old.updated_at
            else excluded.updated_at
        end
    where $date is null or old.as_of <= excluded.as_of
    returning version
)
select to_json(coalesce(
    (select version from moved),
    (select version from millrace.model_aliases where name = $name and alias = $alias)
))
