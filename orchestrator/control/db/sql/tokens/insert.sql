-- A name is never reused, since runs and executors are attributed by it.
insert into millrace.tokens (name, role, hash, created_at)
values ($name, $role, $hash, millrace.now())
on conflict (name) do update set name = excluded.name where tokens.hash = excluded.hash
returning to_json(name)
