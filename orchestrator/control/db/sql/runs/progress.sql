select json_build_array(id, json_build_array(progress, pace)) from millrace.attempts
where id = any($attempts::uuid[])
