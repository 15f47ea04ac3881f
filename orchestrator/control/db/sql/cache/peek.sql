select json_build_array(key, output) from millrace.cache where store = $1 and key = any($2::text[])
