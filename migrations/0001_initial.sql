-- Everything lives in the schema `millrace`, which the migrator creates.
--
-- Documents are `json`, not `jsonb`: it keeps numbers and key order as written, and takes \u0000.
-- The tables that every task writes have no foreign keys, which would double the cost of a commit;
-- retention removes a run's rows together.

-- The one row whose lock orders every change to live runs and executors.
create table millrace.engine (
    singleton boolean primary key default true check (singleton),
    -- Counts those changes. Rows carry the version that last wrote them, so a server reads only what is new.
    version bigint not null default 0
) with (fillfactor = 10);
insert into millrace.engine default values;

-- Tests move time by changing this.
create table millrace.clock (
    singleton boolean primary key default true check (singleton),
    skew interval not null default '0'
);
insert into millrace.clock default values;

-- The only clock that decides anything.
create function millrace.now() returns timestamptz language plpgsql volatile as $$
begin
    return clock_timestamp() + (select skew from millrace.clock);
end
$$;

create table millrace.runs (
    id uuid primary key,
    -- Orders the list of runs, and is its cursor.
    number bigint generated always as identity unique,
    pipeline text not null,
    state text not null,
    version bigint not null,
    status json not null,
    created_at timestamptz not null,
    finished_at timestamptz,
    scheduled_for timestamptz,
    submitted_by text not null,
    retry_of uuid,
    idempotency_key text,
    request_digest text,
    unique (submitted_by, idempotency_key)
) with (fillfactor = 70);
create index runs_live on millrace.runs (id) where finished_at is null;
create index runs_by_pipeline on millrace.runs (pipeline, number);

-- What never changes of a run, apart so that updating its state stays cheap.
create table millrace.run_specs (
    run_id uuid primary key references millrace.runs on delete cascade,
    spec json not null,
    request json not null,
    -- The uploads and plugins that it names.
    objects text[] not null
);

-- Steps that ended without a task.
create table millrace.verdicts (
    run_id uuid not null,
    step integer not null,
    version bigint not null,
    verdict json,
    primary key (run_id, step)
);

create table millrace.tasks (
    run_id uuid not null,
    step integer not null,
    item integer not null,
    version bigint not null,
    task json not null,
    -- The objects of its output, for retention.
    objects text[] not null,
    primary key (run_id, step, item)
) with (fillfactor = 70);

create table millrace.attempts (
    -- Also the worker's credential: never shown.
    id uuid primary key,
    run_id uuid not null,
    step integer not null,
    step_name text not null,
    item integer not null,
    number integer not null,
    -- A step with `workers` has a row for each rank, from 0. Other steps have -1.
    rank integer not null,
    executor_id uuid not null,
    executor_name text not null,
    started_at timestamptz not null,
    finished_at timestamptz,
    -- Null while it runs, for the attempt whose result was accepted, and for a rank that did its share.
    failure json,
    progress json,
    usage json,
    -- Of a rank: where it listens for the others, and how it is getting on.
    address text,
    pace json,
    log_batches integer not null default 0,
    log_bytes bigint not null default 0,
    -- Folded stacks, if it ran for long enough.
    profile text,
    -- A question to its executor, and the latest answer.
    stacks_wanted boolean not null default false,
    stacks text,
    unique (run_id, step, item, number, rank)
) with (fillfactor = 70);

create index attempts_with_stacks_wanted on millrace.attempts (executor_id) where stacks_wanted;

create table millrace.events (
    run_id uuid not null,
    id bigint not null,
    event json not null,
    primary key (run_id, id)
);

-- Executors with a live lease. Revoking one deletes its row.
create table millrace.executors (
    id uuid primary key,
    spec json not null,
    store uuid not null,
    draining boolean not null,
    cordoned boolean not null default false,
    token text not null,
    joined_at timestamptz not null
);

-- Apart from `executors`, so that a heartbeat never waits for the engine's transaction.
create table millrace.leases (
    executor_id uuid primary key,
    term interval not null,
    heartbeat_at timestamptz not null
) with (fillfactor = 30);

-- The tokens of executors that were launched for one task. Revoking one deletes its row.
create table millrace.launches (
    executor_id uuid primary key,
    -- SHA-256 of the secret.
    hash text not null unique
);

create table millrace.pools (
    name text primary key,
    most_tasks bigint not null
);

-- A revoked id can never join again.
create table millrace.revoked_executors (
    id uuid primary key,
    revoked_at timestamptz not null
);

-- How many lines each run has logged. Its row lock numbers them without gaps or overtaking.
create table millrace.log_heads (
    run_id uuid primary key,
    lines bigint not null
);

create table millrace.log_chunks (
    run_id uuid not null,
    first_line bigint not null,
    last_line bigint not null,
    step_name text not null,
    item integer not null,
    attempt integer not null,
    rank integer not null,
    received_at timestamptz not null,
    -- A letter for each line's level, and the lines joined by newlines.
    levels text not null,
    lines text not null,
    primary key (run_id, last_line)
);

create table millrace.cache (
    store uuid not null,
    key text not null,
    output json not null,
    objects text[] not null,
    used_at timestamptz not null,
    primary key (store, key)
);

create table millrace.checkpoints (
    store uuid not null,
    key text not null,
    round bigint not null,
    object text not null,
    saved_at timestamptz not null,
    primary key (store, key)
);

create table millrace.tokens (
    name text primary key,
    role text not null,
    -- SHA-256 of the secret.
    hash text not null unique,
    created_at timestamptz not null,
    revoked_at timestamptz
);

create table millrace.model_versions (
    name text not null,
    version integer not null,
    digest text not null,
    output json not null,
    objects text[] not null,
    lineage json not null,
    created_at timestamptz not null,
    primary key (name, version)
);

create table millrace.model_aliases (
    name text not null,
    alias text not null,
    version integer not null,
    -- The versions it pointed at before, latest first, for rolling back.
    earlier integer[] not null default '{}',
    updated_at timestamptz not null,
    primary key (name, alias),
    foreign key (name, version) references millrace.model_versions
);

-- What each WebAssembly file said of itself, so that it is asked once.
create table millrace.plugin_descriptions (
    digest text primary key,
    info json not null
);

create table millrace.plugins (
    name text not null,
    version text not null,
    digest text not null references millrace.plugin_descriptions,
    created_at timestamptz not null,
    primary key (name, version)
);

create table millrace.pipelines (
    name text primary key,
    revision integer not null,
    schedule json,
    paused boolean not null default false,
    -- Ticks up to this instant have been dealt with.
    fired_until timestamptz not null,
    last_skip text,
    updated_at timestamptz not null
);

create table millrace.pipeline_revisions (
    name text not null references millrace.pipelines on delete cascade,
    revision integer not null,
    request json not null,
    objects text[] not null,
    created_at timestamptz not null,
    primary key (name, revision)
);

-- Written with its run, so a tick starts at most one however many servers see it.
create table millrace.ticks (
    pipeline text not null,
    instant timestamptz not null,
    run_id uuid not null unique references millrace.runs on delete cascade deferrable initially deferred,
    primary key (pipeline, instant)
);

-- Calls that are owed, written with the end of their run.
create table millrace.webhooks (
    run_id uuid not null,
    event bigint not null,
    url text not null,
    tries integer not null default 0,
    due_at timestamptz not null,
    primary key (run_id, event)
);
