select coalesce(to_json(peer.address), 'null')
from millrace.attempts as own join millrace.attempts as peer using (run_id, step, item, number)
where own.id = $attempt
order by peer.rank
