update millrace.model_aliases
set version = earlier[1], earlier = earlier[2:], updated_at = millrace.now(), as_of = millrace.now()
where name = $name and alias = $alias and cardinality(earlier) > 0
returning to_json(version)
