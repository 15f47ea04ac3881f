select to_json(token)
from (select name, role, created_at, revoked_at from millrace.tokens order by created_at) as token
