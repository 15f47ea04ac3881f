select to_json(plugin) from (
    select digest, info, created_at
    from millrace.plugins join millrace.plugin_descriptions using (digest)
    where $name::text is null or (name = $name and version = $version)
    order by name, created_at desc
) as plugin
