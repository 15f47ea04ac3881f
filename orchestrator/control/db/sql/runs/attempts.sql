select to_json(attempt) from (
    select step as step_index, step_name as step, item, number, rank, executor_name as executor,
        started_at, finished_at, failure, progress, usage
    from millrace.attempts
    where run_id = $run
        and ($only_step::text is null or step_name = $only_step)
        and ($only_item::bigint is null or item = $only_item)
        and (step, item, number, rank)
            > ($step::integer, $item::integer, $number::integer, $rank::integer)
    order by attempts.step, item, number, rank
    limit $limit
) as attempt
