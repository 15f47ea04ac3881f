insert into millrace.model_aliases as old (name, alias, version, updated_at)
select name, $3, version, millrace.now() from millrace.model_versions where name = $1 and version = $2
on conflict (name, alias) do update
set version = excluded.version, earlier = old.version || old.earlier[:99], updated_at = excluded.updated_at
where old.version <> excluded.version
