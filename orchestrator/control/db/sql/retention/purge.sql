-- Carries out up to $limit of the removals that are due, and counts them.
with taken as (
    delete from millrace.removals
    where run_id in (
        select run_id from millrace.removals
        where due_at <= (select millrace.now()) limit $limit for update skip locked
    )
    returning run_id, last_line
), gone as (
    select run_id from taken where last_line is null
),
verdicts as (delete from millrace.verdicts where run_id in (select run_id from gone)),
tasks as (delete from millrace.tasks where run_id in (select run_id from gone)),
attempts as (delete from millrace.attempts where run_id in (select run_id from gone)),
events as (delete from millrace.events where run_id in (select run_id from gone)),
heads as (delete from millrace.log_heads where run_id in (select run_id from gone)),
chunks as (
    delete from millrace.log_chunks as chunk using taken
    where chunk.run_id = taken.run_id
        and (taken.last_line is null or chunk.last_line <= taken.last_line)
)
select to_json(count(*)) from taken
