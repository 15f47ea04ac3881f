update millrace.cache set used_at = millrace.now() where store = $store and key = $key
returning output
