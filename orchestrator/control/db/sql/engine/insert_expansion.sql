insert into millrace.expansions (run_id, step, version, expansion)
values ($run, $step, $version, $expansion::text::json)
