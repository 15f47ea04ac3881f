-- A batch counts only if it is new, and from the executor that holds the attempt.
with attempt as (
    update millrace.attempts
    set log_batches = $3, log_bytes = log_bytes + $4, progress = coalesce($5::json, progress),
        pace = coalesce($12::json, pace),
        profile = coalesce($10, profile), stacks = coalesce($11, stacks), stacks_wanted = stacks_wanted and $11 is null
    where id = $1 and executor_id = $2 and finished_at is null and log_batches < $3
        and exists (select from millrace.executors where id = $2 and ($9::text is null or token = $9))
    returning run_id, step_name, item, number, rank, log_bytes
), head as (
    insert into millrace.log_heads as head (run_id, lines)
    select run_id, length($6) from attempt where length($6) > 0 and log_bytes <= $8
    on conflict (run_id) do update set lines = head.lines + excluded.lines
    returning lines
)
insert into millrace.log_chunks
select run_id, head.lines - length($6) + 1, head.lines, step_name, item, number, rank, millrace.now(), $6, $7
from attempt, head
returning to_json(run_id)
