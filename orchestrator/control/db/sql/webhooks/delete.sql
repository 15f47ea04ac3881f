delete from millrace.webhooks where run_id = $1 and event = $2
