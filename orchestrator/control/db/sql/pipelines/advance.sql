-- Fails to match if another server got there first, or the pipeline was edited or paused meanwhile.
update millrace.pipelines set fired_until = $4::text::timestamptz, last_skip = $5
where name = $1 and revision = $2 and fired_until = $3::text::timestamptz and not paused
returning to_json(name)
