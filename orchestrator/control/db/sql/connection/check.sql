-- Waits for whatever would hold up a write to any table, and writes nothing.
do $$
begin
    execute (
        select format(
            'lock table %s in row exclusive mode',
                string_agg(oid::regclass::text, ', ' order by oid)
        )
        from pg_class
        where relnamespace = 'millrace'::regnamespace and relkind = 'r'
            and has_table_privilege(oid, 'insert')
    );
end
$$
