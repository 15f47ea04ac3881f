-- Ids between $1 and $2: those with a given prefix.
select to_json(id) from millrace.runs where id between $1 and $2 limit 2
