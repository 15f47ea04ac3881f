select to_json(attempt) from (
    select step, item, number, rank, started_at,
        coalesce(finished_at, (select millrace.now())) as until, profile
    from millrace.attempts
    where run_id = $run
        and ($only_step::integer is null or step = $only_step)
        and (step, item, number, rank)
            > ($step::integer, $item::integer, $number::integer, $rank::integer)
    order by step, item, number, rank
    limit $limit
) as attempt
