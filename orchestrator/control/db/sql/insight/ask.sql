update millrace.attempts set stacks_wanted = true, stacks = null
where id = any($attempts) and finished_at is null
