select to_json(model) from (
    select name, max(version) as latest, max(created_at) as updated_at, (
        select coalesce(json_object_agg(alias, version), '{}') from millrace.model_aliases as a
        where a.name = v.name
    ) as aliases
    from millrace.model_versions as v
    group by name
    order by name
) as model
