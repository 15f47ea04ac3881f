select request from millrace.run_specs where run_id = $run
