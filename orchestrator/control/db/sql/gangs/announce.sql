update millrace.attempts set address = $2 where id = $1 and address is distinct from $2
