-- Ticks that fall in a pause are dropped; `backfill` runs them.
update millrace.pipelines
set paused = $2, fired_until = case when paused and not $2 then millrace.now() else fired_until end
where name = $1
