insert into millrace.plugins (name, version, digest, created_at) values ($1, $2, $3, millrace.now()) on conflict do nothing
