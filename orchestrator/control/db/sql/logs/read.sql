-- The first or last chunks that may hold a matching line. Only one half of the union runs.
with matching as not materialized (
    select first_line, last_line, step_name, item, attempt, nullif(rank, -1) as rank, received_at,
        levels, lines
    from millrace.log_chunks
    where run_id = $run and last_line > $after and first_line < $before
        and ($step::text is null or step_name = $step)
        and ($item::bigint is null or item = $item)
        and ($rank::integer is null or rank = $rank)
        and ($search::text is null or strpos(lower(lines), lower($search)) > 0)
)
select to_json(chunk) from (
    (select * from matching where not $backward order by last_line limit $limit)
    union all
    (select * from matching where $backward order by last_line desc limit $limit)
) as chunk
