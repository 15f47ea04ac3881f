select pg_notify('millrace', $payload)
