update millrace.attempts set stacks_wanted = true, stacks = null
where id = any($1) and finished_at is null
