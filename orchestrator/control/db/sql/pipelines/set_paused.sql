-- Ticks that fall in a pause are dropped; `backfill` runs them.
update millrace.pipelines
set paused = $paused, fired_until = case when paused
    and not $paused then millrace.now() else fired_until end
where name = $name
