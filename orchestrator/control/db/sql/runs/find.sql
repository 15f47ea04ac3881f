-- The ids with a given prefix, which lie between $lowest and $highest.
select to_json(id) from millrace.runs where id between $lowest and $highest limit 2
