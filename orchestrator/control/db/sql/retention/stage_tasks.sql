-- Tasks of a run that does not exist yet. Unless `insert_runs` makes it within a day, they are
-- removed.
with removal as (
    insert into millrace.removals (run_id, due_at) values ($run, millrace.now() + interval '1 day')
    on conflict do nothing
)
insert into millrace.tasks (run_id, step, item, version, task, objects)
select $run, step, item, 0, task::json, objects
from json_to_recordset($tasks::json) as new (step integer, item integer, task text, objects text[])
on conflict do nothing
