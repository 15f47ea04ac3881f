select to_json(id) from millrace.attempts
where executor_id = $executor and stacks_wanted and finished_at is null
    and exists (
        select from millrace.executors
        where id = $executor and ($token::text is null or token = $token)
    )
