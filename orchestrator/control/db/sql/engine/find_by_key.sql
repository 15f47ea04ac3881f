select json_build_array(id, request_digest) from millrace.runs
where submitted_by = $submitted_by and idempotency_key = $key
