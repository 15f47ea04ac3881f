select json_build_array(id, version) from millrace.runs where finished_at is null
