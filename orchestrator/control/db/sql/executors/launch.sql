insert into millrace.launches (executor_id, hash)
select id, encode(sha256(convert_to(token, 'UTF8')), 'hex')
from unnest($executors::uuid[], $tokens::text[]) as new (id, token)
