select to_json(answer) from (
    select item, number as attempt, nullif(rank, -1) as rank, executor_name as executor, progress,
        stacks
    from millrace.attempts
    where id = any($attempts) and (finished_at is null or stacks is not null)
    order by item, attempts.rank
) as answer
