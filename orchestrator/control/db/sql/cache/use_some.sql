-- The entries under the keys $keys, which count as used now. Once the smallest add up to $max_bytes
-- bytes, the rest come without their outputs. Sizes are guessed, since measuring a compressed value
-- means unpacking it.
with sized as (
    select key,
        pg_column_size(output)::bigint
            * case when pg_column_compression(output) is null then 1 else 100 end as size
    from millrace.cache where store = $store and key = any($keys::text[])
), found as (
    select key, sum(size) over (order by size, key) - size < $max_bytes::bigint as fits from sized
), used as (
    update millrace.cache set used_at = millrace.now()
    where store = $store and key = any(array(select key from found where fits))
    returning key, output
)
select json_build_array(key, output) from used
union all
select json_build_array(key, null) from found where not fits
