insert into millrace.ticks (pipeline, instant, run_id) values ($1, $2::text::timestamptz, $3)
on conflict do nothing
returning to_json(run_id)
