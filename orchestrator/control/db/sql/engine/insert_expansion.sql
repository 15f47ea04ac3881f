insert into millrace.expansions (run_id, step, version, expansion) values ($1, $2, $3, $4::text::json)
