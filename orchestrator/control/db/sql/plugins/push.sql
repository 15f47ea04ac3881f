insert into millrace.plugins (name, version, digest, created_at)
values ($name, $version, $digest, millrace.now()) on conflict do nothing
