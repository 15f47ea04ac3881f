-- The entries under the keys $2, which count as used now. Once the smallest add up to $3 bytes, the rest come
-- without their outputs. Sizes are guessed, since measuring a compressed value means unpacking it.
with sized as (
    select key,
        pg_column_size(output)::bigint * case when pg_column_compression(output) is null then 1 else 100 end as size
    from millrace.cache where store = $1 and key = any($2::text[])
), found as (
    select key, sum(size) over (order by size, key) - size < $3::bigint as fits from sized
), used as (
    update millrace.cache set used_at = millrace.now()
    where store = $1 and key = any(array(select key from found where fits))
    returning key, output
)
select json_build_array(key, output) from used
union all
select json_build_array(key, null) from found where not fits
