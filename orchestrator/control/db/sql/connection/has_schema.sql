select to_json(to_regnamespace('millrace') is not null)
