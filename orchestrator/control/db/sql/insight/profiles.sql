select to_json(attempt) from (
    select step, item, number, rank, started_at,
        coalesce(finished_at, (select millrace.now())) as until, profile
    from millrace.attempts
    where run_id = $1
        and ($2::integer is null or step = $2)
        and (step, item, number, rank) > ($3::integer, $4::integer, $5::integer, $6::integer)
    order by step, item, number, rank
    limit $7
) as attempt
