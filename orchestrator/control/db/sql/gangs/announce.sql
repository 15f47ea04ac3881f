update millrace.attempts set address = $address
where id = $attempt and address is distinct from $address
