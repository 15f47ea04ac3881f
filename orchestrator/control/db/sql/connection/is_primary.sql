select to_json(not pg_is_in_recovery())
