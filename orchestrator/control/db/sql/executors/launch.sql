insert into millrace.launches (executor_id, hash)
select id, encode(sha256(convert_to(token, 'UTF8')), 'hex') from unnest($1::uuid[], $2::text[]) as new (id, token)
