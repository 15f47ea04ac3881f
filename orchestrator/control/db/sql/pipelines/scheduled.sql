select json_build_array(name, schedule, fired_until, (select millrace.now()))
from millrace.pipelines where schedule is not null and not paused
