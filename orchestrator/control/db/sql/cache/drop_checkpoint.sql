delete from millrace.checkpoints where store = $1 and key = $2 and object = $3
