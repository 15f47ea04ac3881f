update millrace.model_aliases
set version = earlier[1], earlier = earlier[2:], updated_at = millrace.now(), as_of = millrace.now()
where name = $1 and alias = $2 and cardinality(earlier) > 0
returning to_json(version)
