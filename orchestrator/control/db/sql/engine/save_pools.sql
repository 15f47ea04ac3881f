-- A null limit unsets the pool.
with new as (
    select * from unnest($names::text[], $limits::bigint[]) as new (name, most_tasks)
), unset as (
    delete from millrace.pools where name in (select name from new where most_tasks is null)
)
insert into millrace.pools select name, most_tasks from new where most_tasks is not null
on conflict (name) do update set most_tasks = excluded.most_tasks
