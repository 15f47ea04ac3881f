select to_json(executor) from (
    select id, spec, store, draining, cordoned, token, joined_at, heartbeat_at
    from millrace.executors join millrace.leases on executor_id = id
    order by joined_at, id
) as executor
