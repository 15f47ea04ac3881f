insert into millrace.ticks (pipeline, instant, run_id)
values ($pipeline, $instant::text::timestamptz, $run)
on conflict do nothing
returning to_json(run_id)
