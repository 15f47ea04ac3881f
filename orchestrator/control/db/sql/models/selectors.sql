-- A model's newest version and its aliases, if it has any version.
select json_build_array(
    max(version), array(select alias from millrace.model_aliases where name = $name order by alias)
)
from millrace.model_versions
where name = $name
having count(*) > 0
