select pg_notify('millrace', $1)
