-- As `versions`, for the scoring route, which needs nothing else.
select json_build_array(version, digest) from millrace.model_versions
where name = $1
    and ($2::integer is null or version = $2)
    and ($3::text is null or version = (select version from millrace.model_aliases where name = $1 and alias = $3))
order by version desc
limit 1
