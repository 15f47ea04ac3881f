-- Only leases no longer than $watched milliseconds: the caller has not been watching for longer
-- than that.
select to_json(executor_id) from millrace.leases
where heartbeat_at + term < (select millrace.now())
    and term <= $watched::bigint * interval '1 millisecond'
