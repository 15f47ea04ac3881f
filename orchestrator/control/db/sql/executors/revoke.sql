with executors as (
    delete from millrace.executors where id = any($1::uuid[])
), leases as (
    delete from millrace.leases where executor_id = any($1::uuid[])
), launches as (
    delete from millrace.launches where executor_id = any($1::uuid[])
)
insert into millrace.revoked_executors select unnest($1::uuid[]), millrace.now() on conflict do nothing
