select to_json(chunk) from (
    select first_line, step_name, item, attempt, nullif(rank, -1) as rank, received_at, levels, lines
    from millrace.log_chunks
    where run_id = $1 and last_line > $2 and first_line < $3
        and ($4::text is null or step_name = $4)
        and ($5::bigint is null or item = $5)
        and ($8::integer is null or rank = $8)
        and ($6::text is null or strpos(lower(lines), lower($6)) > 0)
    order by last_line
    limit $7
) as chunk
