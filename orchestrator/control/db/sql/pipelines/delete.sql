delete from millrace.pipelines where name = $1 returning to_json(name)
