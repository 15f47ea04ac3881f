insert into millrace.tokens (name, role, hash, created_at)
select 'admin', 'admin', $hash, millrace.now() where not exists (select from millrace.tokens)
on conflict do nothing
returning to_json(name)
