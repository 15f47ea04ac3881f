update millrace.leases set heartbeat_at = millrace.now()
where executor_id = $1
    and exists (select from millrace.executors where id = $1 and ($2::text is null or token = $2))
returning to_json(executor_id)
