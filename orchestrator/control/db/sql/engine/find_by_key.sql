select json_build_array(id, request_digest) from millrace.runs where submitted_by = $1 and idempotency_key = $2
