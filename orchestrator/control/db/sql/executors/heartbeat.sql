update millrace.leases set heartbeat_at = millrace.now()
where executor_id = $executor
    and exists (
        select from millrace.executors
        where id = $executor and ($token::text is null or token = $token)
    )
returning to_json(executor_id)
