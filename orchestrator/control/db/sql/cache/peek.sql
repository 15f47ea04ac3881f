select output from millrace.cache where store = $store and key = $key
