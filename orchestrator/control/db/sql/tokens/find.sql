select json_build_array(name, role) from millrace.tokens where hash = $1 and revoked_at is null
