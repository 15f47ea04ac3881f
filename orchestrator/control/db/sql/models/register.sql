-- Called under the engine's lock, so version numbers cannot collide.
with newest as (
    select version, digest from millrace.model_versions
    where name = $name order by version desc limit 1
), added as (
    insert into millrace.model_versions (
        name, version, digest, output, objects, lineage, created_at
    )
    select $name, coalesce((select version from newest), 0) + 1, $digest, $output::json, $objects,
        $lineage::json, millrace.now()
    where not exists (select from newest where digest = $digest)
    returning version
)
select to_json(coalesce((select version from added), (select version from newest)))
