-- In seconds. What a running attempt has written is named nowhere until it reports.
select to_json(coalesce(extract(epoch from millrace.now() - min(started_at)), 0)::float8)
from millrace.runs as run join millrace.attempts as attempt on run_id = run.id
where run.finished_at is null and attempt.finished_at is null
