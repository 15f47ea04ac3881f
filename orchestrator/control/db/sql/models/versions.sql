-- A model's versions, newest first: all of them, or the one that $version or $alias names.
select to_json(found) from (
    select name, version, output, lineage, created_at, array(
        select alias from millrace.model_aliases as a
        where a.name = v.name and a.version = v.version order by alias
    ) as aliases
    from millrace.model_versions as v
    where name = $name
        and ($version::integer is null or version = $version)
        and ($alias::text is null or version = (
            select version from millrace.model_aliases where name = $name and alias = $alias
        ))
    order by version desc
    limit $limit
) as found
