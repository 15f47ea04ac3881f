select json_build_object('round', round, 'object', object) from millrace.checkpoints where store = $1 and key = $2
