insert into millrace.tokens (name, role, hash, created_at)
select 'admin', 'admin', $1, millrace.now() where not exists (select from millrace.tokens)
on conflict do nothing
returning to_json(name)
