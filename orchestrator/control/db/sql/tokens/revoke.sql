update millrace.tokens set revoked_at = coalesce(revoked_at, millrace.now()) where name = $name
returning to_json(name)
