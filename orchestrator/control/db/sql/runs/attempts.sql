select to_json(attempt) from (
    select step as step_index, step_name as step, item, number, rank, executor_name as executor,
        started_at, finished_at, failure, progress, usage
    from millrace.attempts
    where run_id = $1
        and ($2::text is null or step_name = $2)
        and ($3::bigint is null or item = $3)
        and (step, item, number, rank) > ($4::integer, $5::integer, $6::integer, $7::integer)
    order by attempts.step, item, number, rank
    limit $8
) as attempt
