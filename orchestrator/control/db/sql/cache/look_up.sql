update millrace.cache set used_at = millrace.now() where store = $1 and key = any($2::text[])
returning json_build_array(key, output)
