select event from millrace.events where run_id = $run and id > $after order by id limit $limit
