-- What a standby has in common with its primary, and a restored dump or a database made from a
-- template has not.
select json_build_object(
    'name', current_database(),
    'origin', concat_ws(' ',
        (select system_identifier from pg_control_system()),
        (select oid from pg_database where datname = current_database()),
        'millrace.engine'::regclass::oid,
        (select (extract(epoch from installed_on) * 1e6)::bigint
            from millrace._sqlx_migrations where version = 1)
    )
)
