select json_build_array(name, role) from millrace.tokens where hash = $hash and revoked_at is null
