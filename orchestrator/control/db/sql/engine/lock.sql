-- A promoted standby may reissue versions. It started at another time, which is how a server tells.
select json_build_object(
    'version', version, 'now', millrace.now(), 'booted_at', pg_postmaster_start_time()
)
from (select version from millrace.engine for update) as locked
