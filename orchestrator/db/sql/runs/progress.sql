select json_build_array(id, progress) from millrace.attempts where id = any($1::uuid[]) and progress is not null
