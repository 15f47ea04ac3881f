with executor as (
    insert into millrace.executors (id, spec, store, draining, token, joined_at)
    select $executor, $spec::json, $store, false, $token, millrace.now()
    where not exists (select from millrace.revoked_executors where id = $executor)
    returning id
)
insert into millrace.leases (executor_id, term, heartbeat_at)
select id, $term::bigint * interval '1 millisecond', millrace.now() from executor
returning to_json(executor_id)
