-- Whether `lapsed` would find any.
select json_build_object('booted_at', pg_postmaster_start_time(), 'lapsed', exists (
    select from millrace.leases
    where heartbeat_at + term < (select millrace.now())
        and term <= $watched::bigint * interval '1 millisecond'
))
