select to_json(attempt) from (
    select step, item, number, started_at, coalesce(finished_at, (select millrace.now())) as until, profile
    from millrace.attempts
    where run_id = $1
        and ($2::integer is null or step = $2)
        and (step, item, number) > ($3::integer, $4::integer, $5::integer)
    order by step, item, number
    limit $6
) as attempt
