select to_json(coalesce(max(version), 0)) from millrace._sqlx_migrations where success
