-- A column with a fixed set of values refuses any other. A new variant of `RunState`, `Role` or
-- `Level` needs a migration that replaces its constraint.
--
-- Postgres parses a check anew for each statement, and every turn writes `runs`. One array costs
-- a third of what a list of values does.
alter table millrace.runs add constraint runs_state_is_known
    check (state = any('{queued,running,succeeded,failed,rejected,cancelled}'));

alter table millrace.tokens add constraint tokens_role_is_known
    check (role in ('viewer', 'operator', 'executor', 'admin'));

-- A letter for each line: debug, info, warn or error. `not valid` checks only new rows, so that an
-- upgrade does not read every stored log while it holds the table's lock.
alter table millrace.log_chunks add constraint log_chunks_levels_are_known
    check (ltrim(levels, 'diwe') = '') not valid;

-- A plan says which of its steps run a command, and so need an executor with --allow-exec. The
-- text is edited in place, since `jsonb` would refuse \u0000 and reorder keys.
update millrace.run_specs
set spec = replace(
    spec::text,
    '"action":{"worker":{"implementation":{"builtin":"exec"},"version":',
    '"action":{"worker":{"implementation":{"builtin":"exec"},"runs_command":true,"version":'
)::json
where spec::text like '%"implementation":{"builtin":"exec"}%';
