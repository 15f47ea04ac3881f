select event from millrace.events where run_id = $1 and id > $2 order by id limit $3
