-- Fails to match if another server got there first, or the pipeline was edited or paused meanwhile.
update millrace.pipelines set fired_until = $until::text::timestamptz, last_skip = $skip
where name = $name and revision = $revision and fired_until = $fired_until::text::timestamptz
    and not paused
returning to_json(name)
