update millrace.executors as executor
set spec = new.spec::json, draining = new.draining, cordoned = new.cordoned
from json_to_recordset($executors::json) as new (
    id uuid, spec text, draining boolean, cordoned boolean
)
where executor.id = new.id
