update millrace.tokens set revoked_at = coalesce(revoked_at, millrace.now()) where name = $1 returning to_json(name)
