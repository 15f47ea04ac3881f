update millrace.executors set draining = true where id = any($1::uuid[])
