insert into millrace.plugin_descriptions (digest, info) values ($digest, $info::json)
on conflict do nothing
