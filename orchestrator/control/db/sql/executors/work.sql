select json_build_array(
    executor_id,
        json_build_object('run', run_id, 'step', step_name, 'item', item, 'rank', nullif(rank, -1))
)
from millrace.runs as run join millrace.attempts as attempt on run_id = run.id
where run.finished_at is null and attempt.finished_at is null
order by started_at
