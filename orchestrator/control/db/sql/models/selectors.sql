-- A model's newest version and its aliases, if it has any version.
select json_build_array(max(version), array(select alias from millrace.model_aliases where name = $1 order by alias))
from millrace.model_versions
where name = $1
having count(*) > 0
