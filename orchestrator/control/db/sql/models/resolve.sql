-- As `versions`, for the scoring route, which needs nothing else.
select json_build_array(version, digest) from millrace.model_versions
where name = $name
    and ($version::integer is null or version = $version)
    and ($alias::text is null or version = (
        select version from millrace.model_aliases where name = $name and alias = $alias
    ))
order by version desc
limit 1
