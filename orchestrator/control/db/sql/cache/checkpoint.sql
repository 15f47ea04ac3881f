select json_build_object('round', round, 'object', object) from millrace.checkpoints
where store = $store and key = $key
