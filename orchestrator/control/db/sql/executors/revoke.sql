with executors as (
    delete from millrace.executors where id = any($executors::uuid[])
), leases as (
    delete from millrace.leases where executor_id = any($executors::uuid[])
), launches as (
    delete from millrace.launches where executor_id = any($executors::uuid[])
)
insert into millrace.revoked_executors select unnest($executors::uuid[]), millrace.now()
on conflict do nothing
