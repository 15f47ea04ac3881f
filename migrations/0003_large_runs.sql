-- All the tasks of a sweep as they begin. Each gets a row in `tasks` once it changes.
create table millrace.expansions (
    run_id uuid not null references millrace.runs on delete cascade,
    step integer not null,
    version bigint not null,
    expansion json not null,
    primary key (run_id, step)
);
-- It is written under the engine's lock, where compressing it would take longer than writing it.
alter table millrace.expansions alter expansion set storage external;

-- Rows that are to be removed, which for a large run takes too long to do under the engine's lock.
create table millrace.removals (
    run_id uuid primary key,
    -- Only the log goes, up to this line. If it is null there is no such run, and all its rows go.
    last_line bigint,
    due_at timestamptz not null
);
