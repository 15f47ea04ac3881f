delete from millrace.webhooks where run_id = $run and event = $event
