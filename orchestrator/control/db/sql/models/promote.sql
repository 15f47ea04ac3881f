-- Points alias $3 at version $2, unless $4 is a run's date and the alias stands for a later one.
-- Gives the version that the alias then points at.
with moved as (
    insert into millrace.model_aliases as old (name, alias, version, updated_at, as_of)
    select name, $3, version, millrace.now(), least($4::text::timestamptz, millrace.now())
    from millrace.model_versions where name = $1 and version = $2
    on conflict (name, alias) do update
    set version = excluded.version,
        as_of = excluded.as_of,
        earlier = case when old.version = excluded.version then old.earlier else old.version || old.earlier[:99] end,
        updated_at = case when old.version = excluded.version then old.updated_at else excluded.updated_at end
    where $4 is null or old.as_of <= excluded.as_of
    returning version
)
select to_json(coalesce(
    (select version from moved),
    (select version from millrace.model_aliases where name = $1 and alias = $3)
))
