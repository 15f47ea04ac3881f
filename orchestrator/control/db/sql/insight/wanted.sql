select to_json(id) from millrace.attempts
where executor_id = $1 and stacks_wanted and finished_at is null
    and exists (select from millrace.executors where id = $1 and ($2::text is null or token = $2))
