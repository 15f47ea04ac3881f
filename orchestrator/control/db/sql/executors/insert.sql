with executor as (
    insert into millrace.executors (id, spec, store, draining, token, joined_at)
    select $1, $2::json, $3, false, $4, millrace.now()
    where not exists (select from millrace.revoked_executors where id = $1)
    returning id
)
insert into millrace.leases (executor_id, term, heartbeat_at)
select id, $5::bigint * interval '1 millisecond', millrace.now() from executor
returning to_json(executor_id)
