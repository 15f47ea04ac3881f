insert into millrace.plugin_descriptions (digest, info) values ($1, $2::json) on conflict do nothing
