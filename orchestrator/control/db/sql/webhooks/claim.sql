-- Putting off the next try is the claim: if this server dies, another makes it.
update millrace.webhooks as webhook
set tries = tries + 1,
    due_at = millrace.now() + least(interval '15 seconds' * power(2, tries), interval '1 hour')
where (run_id, event) in (
    select run_id, event from millrace.webhooks where due_at <= (select millrace.now())
    order by due_at limit $limit for update skip locked
)
returning json_build_object(
    'run', run_id, 'url', url, 'tries', tries, 'now', millrace.now(),
    'event',
        (select e.event from millrace.events as e
            where e.run_id = webhook.run_id and e.id = webhook.event)
)
