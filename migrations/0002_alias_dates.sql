-- The date that an alias stands for: that of the run that last moved it, or when it was moved by hand. A run for an
-- earlier date leaves it where it is.
alter table millrace.model_aliases add column as_of timestamptz;
update millrace.model_aliases set as_of = updated_at;
alter table millrace.model_aliases alter column as_of set not null;
