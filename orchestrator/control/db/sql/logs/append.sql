-- A batch counts only if it is new, and from the executor that holds the attempt.
with attempt as (
    update millrace.attempts
    set log_batches = $number, log_bytes = log_bytes + $bytes,
        progress = coalesce($progress::json, progress),
        pace = coalesce($pace::json, pace),
        profile = coalesce($profile, profile), stacks = coalesce($stacks, stacks),
        stacks_wanted = stacks_wanted and $stacks is null
    where id = $attempt and executor_id = $executor and finished_at is null
        and log_batches < $number
        and exists (
            select from millrace.executors
            where id = $executor and ($token::text is null or token = $token)
        )
    returning run_id, step_name, item, number, rank, log_bytes
), head as (
    insert into millrace.log_heads as head (run_id, lines)
    select run_id, length($levels) from attempt
    where length($levels) > 0 and log_bytes <= $max_bytes
    on conflict (run_id) do update set lines = head.lines + excluded.lines
    returning lines
)
insert into millrace.log_chunks
select run_id, head.lines - length($levels) + 1, head.lines, step_name, item, number, rank,
    millrace.now(), $levels, $lines
from attempt, head
returning to_json(run_id)
