select to_json(executor_id) from millrace.launches where hash = $hash
