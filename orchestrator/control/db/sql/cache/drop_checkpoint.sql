delete from millrace.checkpoints where store = $store and key = $key and object = $object
