-- Only under a live lease, and never back to an earlier round.
insert into millrace.checkpoints as old (store, key, round, object, saved_at)
select $store, $key, $round, $object, millrace.now()
where exists (select from millrace.attempts where id = $attempt and finished_at is null)
on conflict (store, key) do update
set round = excluded.round, object = excluded.object, saved_at = excluded.saved_at
where excluded.round >= old.round
