select json_build_array(name, most_tasks) from millrace.pools
