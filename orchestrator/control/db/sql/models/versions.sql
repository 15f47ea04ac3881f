-- A model's versions, newest first: all of them, number $2, or the one with alias $3.
select to_json(found) from (
    select name, version, output, lineage, created_at, array(
        select alias from millrace.model_aliases as a where a.name = v.name and a.version = v.version order by alias
    ) as aliases
    from millrace.model_versions as v
    where name = $1
        and ($2::integer is null or version = $2)
        and ($3::text is null or version = (select version from millrace.model_aliases where name = $1 and alias = $3))
    order by version desc
    limit $4
) as found
