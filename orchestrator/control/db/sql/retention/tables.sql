-- The objects of the tables that steps made from no input. Any other table may hold a fitted
-- transform, which a model holds too. The tasks are searched as text, since unpacking JSON refuses
-- \u0000.
select to_json(object) from (
    select distinct unnest(objects) from millrace.tasks
    where task::text like '%"output":{"artifact":{"kind":"table"%'
        and task::text not like '%"sources":[%'
) as tables (object)
