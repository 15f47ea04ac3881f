select json_build_object(
    'version', version, 'now', millrace.now(), 'booted_at', pg_postmaster_start_time()
)
from millrace.engine
