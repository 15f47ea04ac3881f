select to_json(plugin) from (
    select digest, info, created_at
    from millrace.plugins join millrace.plugin_descriptions using (digest)
    where $1::text is null or (name = $1 and version = $2)
    order by name, created_at desc
) as plugin
