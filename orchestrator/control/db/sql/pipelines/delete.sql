delete from millrace.pipelines where name = $name returning to_json(name)
