\set ON_ERROR_STOP on
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA millrace;
CREATE FUNCTION millrace.now() RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
begin
    return clock_timestamp() + (select skew from millrace.clock);
end
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE millrace._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE millrace.attempts (
    id uuid NOT NULL,
    run_id uuid NOT NULL,
    step integer NOT NULL,
    step_name text NOT NULL,
    item integer NOT NULL,
    number integer NOT NULL,
    rank integer NOT NULL,
    executor_id uuid NOT NULL,
    executor_name text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone,
    failure json,
    progress json,
    usage json,
    address text,
    pace json,
    log_batches integer DEFAULT 0 NOT NULL,
    log_bytes bigint DEFAULT 0 NOT NULL,
    profile text,
    stacks_wanted boolean DEFAULT false NOT NULL,
    stacks text
)
WITH (fillfactor='70');
CREATE TABLE millrace.cache (
    store uuid NOT NULL,
    key text NOT NULL,
    output json NOT NULL,
    objects text[] NOT NULL,
    used_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.checkpoints (
    store uuid NOT NULL,
    key text NOT NULL,
    round bigint NOT NULL,
    object text NOT NULL,
    saved_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.clock (
    singleton boolean DEFAULT true NOT NULL,
    skew interval DEFAULT '00:00:00'::interval NOT NULL,
    CONSTRAINT clock_singleton_check CHECK (singleton)
);
CREATE TABLE millrace.engine (
    singleton boolean DEFAULT true NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    CONSTRAINT engine_singleton_check CHECK (singleton)
)
WITH (fillfactor='10');
CREATE TABLE millrace.events (
    run_id uuid NOT NULL,
    id bigint NOT NULL,
    event json NOT NULL
);
CREATE TABLE millrace.executors (
    id uuid NOT NULL,
    spec json NOT NULL,
    store uuid NOT NULL,
    draining boolean NOT NULL,
    cordoned boolean DEFAULT false NOT NULL,
    token text NOT NULL,
    joined_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.launches (
    executor_id uuid NOT NULL,
    hash text NOT NULL
);
CREATE TABLE millrace.leases (
    executor_id uuid NOT NULL,
    term interval NOT NULL,
    heartbeat_at timestamp with time zone NOT NULL
)
WITH (fillfactor='30');
CREATE TABLE millrace.log_chunks (
    run_id uuid NOT NULL,
    first_line bigint NOT NULL,
    last_line bigint NOT NULL,
    step_name text NOT NULL,
    item integer NOT NULL,
    attempt integer NOT NULL,
    rank integer NOT NULL,
    received_at timestamp with time zone NOT NULL,
    levels text NOT NULL,
    lines text NOT NULL
);
CREATE TABLE millrace.log_heads (
    run_id uuid NOT NULL,
    lines bigint NOT NULL
);
CREATE TABLE millrace.model_aliases (
    name text NOT NULL,
    alias text NOT NULL,
    version integer NOT NULL,
    earlier integer[] DEFAULT '{}'::integer[] NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.model_versions (
    name text NOT NULL,
    version integer NOT NULL,
    digest text NOT NULL,
    output json NOT NULL,
    objects text[] NOT NULL,
    lineage json NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.pipeline_revisions (
    name text NOT NULL,
    revision integer NOT NULL,
    request json NOT NULL,
    objects text[] NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.pipelines (
    name text NOT NULL,
    revision integer NOT NULL,
    schedule json,
    paused boolean DEFAULT false NOT NULL,
    fired_until timestamp with time zone NOT NULL,
    last_skip text,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.plugin_descriptions (
    digest text NOT NULL,
    info json NOT NULL
);
CREATE TABLE millrace.plugins (
    name text NOT NULL,
    version text NOT NULL,
    digest text NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.pools (
    name text NOT NULL,
    most_tasks bigint NOT NULL
);
CREATE TABLE millrace.revoked_executors (
    id uuid NOT NULL,
    revoked_at timestamp with time zone NOT NULL
);
CREATE TABLE millrace.run_specs (
    run_id uuid NOT NULL,
    spec json NOT NULL,
    request json NOT NULL,
    objects text[] NOT NULL
);
CREATE TABLE millrace.runs (
    id uuid NOT NULL,
    number bigint NOT NULL,
    pipeline text NOT NULL,
    state text NOT NULL,
    version bigint NOT NULL,
    status json NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone,
    scheduled_for timestamp with time zone,
    submitted_by text NOT NULL,
    retry_of uuid,
    idempotency_key text,
    request_digest text
)
WITH (fillfactor='70');
ALTER TABLE millrace.runs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME millrace.runs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE millrace.tasks (
    run_id uuid NOT NULL,
    step integer NOT NULL,
    item integer NOT NULL,
    version bigint NOT NULL,
    task json NOT NULL,
    objects text[] NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE millrace.ticks (
    pipeline text NOT NULL,
    instant timestamp with time zone NOT NULL,
    run_id uuid NOT NULL
);
CREATE TABLE millrace.tokens (
    name text NOT NULL,
    role text NOT NULL,
    hash text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone
);
CREATE TABLE millrace.verdicts (
    run_id uuid NOT NULL,
    step integer NOT NULL,
    version bigint NOT NULL,
    verdict json
);
CREATE TABLE millrace.webhooks (
    run_id uuid NOT NULL,
    event bigint NOT NULL,
    url text NOT NULL,
    tries integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone NOT NULL
);
COPY millrace._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	initial	2026-12-25 18:27:07.651854+00	t	\\x22afafd3acb1eea365488c6d3b3a0f600a7a378826733a127a6198491ac67005eb51def505414599bbec9471e7a1af23	48964311
\.
COPY millrace.attempts (id, run_id, step, step_name, item, number, rank, executor_id, executor_name, started_at, finished_at, failure, progress, usage, address, pace, log_batches, log_bytes, profile, stacks_wanted, stacks) FROM stdin;
0489df13-8f91-4b06-b0f7-c01b55d84207	02a0d44d-4325-4d67-9a0f-2f93ecba7669	0	raw	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:07.874354+00	2026-12-25 18:27:07.901889+00	\N	\N	{"cpu_seconds":0.0,"peak_memory":0,"bytes_read":84077,"bytes_written":8735}	\N	\N	1	149	\N	f	\N
e1464023-7235-49fd-a68f-d05f2319041f	02a0d44d-4325-4d67-9a0f-2f93ecba7669	1	split	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:07.901889+00	2026-12-25 18:27:07.908406+00	\N	\N	{"cpu_seconds":0.0,"peak_memory":0,"bytes_read":1111,"bytes_written":1693}	\N	\N	1	76	\N	f	\N
4508fd78-ff0b-4c1f-b3bc-35f4cf5d11a9	02a0d44d-4325-4d67-9a0f-2f93ecba7669	2	trees	1	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:07.908406+00	2026-12-25 18:27:07.922357+00	\N	\N	{"cpu_seconds":0.01,"peak_memory":0,"bytes_read":16248,"bytes_written":18745}	\N	\N	1	770	\N	f	\N
4e77427d-6444-45bb-9b0b-e97ffa536462	02a0d44d-4325-4d67-9a0f-2f93ecba7669	2	trees	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:07.908406+00	2026-12-25 18:27:07.92773+00	\N	\N	{"cpu_seconds":0.0,"peak_memory":0,"bytes_read":25197,"bytes_written":8468}	\N	\N	1	770	\N	f	\N
6331037c-8c37-4992-a4b7-f50e7ff74b04	02a0d44d-4325-4d67-9a0f-2f93ecba7669	4	cities	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:07.922357+00	2026-12-25 18:27:08.486429+00	\N	\N	{"cpu_seconds":0.57,"peak_memory":17559552,"bytes_read":3062,"bytes_written":1680586}	\N	\N	0	0	\N	f	\N
49a26edb-cf98-4d4b-b0ea-7ae1c42c441e	02a0d44d-4325-4d67-9a0f-2f93ecba7669	5	tags	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:08.486429+00	2026-12-25 18:27:08.916768+00	\N	\N	{"cpu_seconds":0.45,"peak_memory":21954560,"bytes_read":4022,"bytes_written":1443690}	\N	\N	0	0	\N	f	\N
83448d27-e796-4806-b0e3-416ef97ee5fd	02a0d44d-4325-4d67-9a0f-2f93ecba7669	6	linear	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:08.916768+00	2026-12-25 18:27:08.924718+00	\N	\N	{"cpu_seconds":0.0,"peak_memory":0,"bytes_read":20833,"bytes_written":5253}	\N	\N	1	1245	\N	f	\N
47cedddc-0840-458b-aa6e-46d3caada4aa	02a0d44d-4325-4d67-9a0f-2f93ecba7669	7	report	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:08.924718+00	2026-12-25 18:27:09.284299+00	\N	\N	{"cpu_seconds":0.41,"peak_memory":23605248,"bytes_read":11071,"bytes_written":983015}	\N	\N	0	0	\N	f	\N
9d604ad4-eed2-457d-a06b-122ea270b49f	f3d809a2-929a-4928-8ab3-a6775d7bf767	1	rows	0	1	-1	ec678bfb-dedd-4391-84b1-589379e900c6	sample	2026-12-25 18:27:09.42546+00	2026-12-25 18:27:09.43207+00	{"kind":"bad_input","message":"no file matches `rows.csv` under the data root"}	\N	{"cpu_seconds":0.0,"peak_memory":0,"bytes_read":0,"bytes_written":161}	\N	\N	0	0	\N	f	\N
\.
COPY millrace.cache (store, key, output, objects, used_at) FROM stdin;
0caff3f4-83fd-44f4-ac01-e096b6116927	4626bbdd762c15b3fe532fbdad0afecbea8051ff4b3afc7c0655fdda57c15510	{"artifact":{"kind":"table","digest":"994613ae5f8d2464e49ceb0c04f76643ad561e5a9f296c4a14824ad32d1561c5","parts":["6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1"]}}	{994613ae5f8d2464e49ceb0c04f76643ad561e5a9f296c4a14824ad32d1561c5,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1}	2026-12-25 18:27:07.901889+00
0caff3f4-83fd-44f4-ac01-e096b6116927	2efc1ddff2cf38e9edc04ca0ea5350bdb036c3632288a1908f0d9cb3f0fed488	{"artifact":{"kind":"table","digest":"b460e1da2649197939d23cb324d59088fc7de301695de7a138fa9d15277e3208","parts":["28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91","6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1"]}}	{b460e1da2649197939d23cb324d59088fc7de301695de7a138fa9d15277e3208,28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1}	2026-12-25 18:27:07.908406+00
0caff3f4-83fd-44f4-ac01-e096b6116927	2167d69e9003e1512c55ec63e177f787dfa9cd04f13af20a0d8080d3e4ebbcf2	{"artifact":{"kind":"model","digest":"a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4","parts":["0ae6d29aa04abda7f818d2534c1d4429358fece08950e62274e81586ece587e7"]},"json":{"rounds":10,"rounds_kept":10},"report":"69f4e5f40039c6c564cc9c2b3d1542cb8996bda34d83994d51a6628ea2c84a51","metrics":{"accuracy":0.85,"auc":0.9111990950226244,"logloss":0.4184982080827055,"precision":0.7741935483870968,"recall":0.9230769230769231}}	{a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4,0ae6d29aa04abda7f818d2534c1d4429358fece08950e62274e81586ece587e7,69f4e5f40039c6c564cc9c2b3d1542cb8996bda34d83994d51a6628ea2c84a51}	2026-12-25 18:27:07.922357+00
0caff3f4-83fd-44f4-ac01-e096b6116927	8d0cc6619863a4daa2d7c3371a301b76a96b7a4925115502b64719c35bf7db0c	{"artifact":{"kind":"model","digest":"bbe2d9b587610aeee9c26b0f2f22dfc8e4547e147fc9baccd4f86c9501db218a","parts":["ef2350177e7964e6bd44f33c04fb9d7ab80913bff8c7ff2ded73381db7ad0864"]},"json":{"rounds":10,"rounds_kept":10},"report":"37850f19b01e18a2c0455196a2f880bf0fcf26b16a695171b2671d23ce1a0869","metrics":{"accuracy":0.8333333333333334,"auc":0.9106334841628959,"logloss":0.46007896072760024,"precision":0.8076923076923077,"recall":0.8076923076923077}}	{bbe2d9b587610aeee9c26b0f2f22dfc8e4547e147fc9baccd4f86c9501db218a,ef2350177e7964e6bd44f33c04fb9d7ab80913bff8c7ff2ded73381db7ad0864,37850f19b01e18a2c0455196a2f880bf0fcf26b16a695171b2671d23ce1a0869}	2026-12-25 18:27:07.92773+00
0caff3f4-83fd-44f4-ac01-e096b6116927	73bfa1a306766a824476531b7867485e6bfdc4bd0a1d203296aebca277b10ac6	{"artifact":{"kind":"table","digest":"f03678b3d01c7878fdee648fdd22844d53543bf153575064f32e88668785fe05","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91","2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808","6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]}}	{f03678b3d01c7878fdee648fdd22844d53543bf153575064f32e88668785fe05,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91,2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611}	2026-12-25 18:27:08.486429+00
0caff3f4-83fd-44f4-ac01-e096b6116927	17f1803a79457a7540e0a6e54a5773cb3fde8b19ba02dc2e519c37d172f96625	{"artifact":{"kind":"table","digest":"f3a2c463e4532a7270d00269a1e3027945268d35f07b02d00c6ef200ec5120ac","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91","2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808","414082c0275a4914cafd5e2dbbc5b186093d0a2243704e3baa94351db0a4883d","6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]}}	{f3a2c463e4532a7270d00269a1e3027945268d35f07b02d00c6ef200ec5120ac,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91,2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808,414082c0275a4914cafd5e2dbbc5b186093d0a2243704e3baa94351db0a4883d,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611}	2026-12-25 18:27:08.916768+00
0caff3f4-83fd-44f4-ac01-e096b6116927	ba83fecc003cb9f8257846a84d20b6a946737270768ac3734122a8f072a193f7	{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"rounds":7,"rounds_kept":7},"report":"5f695da206c9c73f25cb74a017410eda6bedf5a7520ae64ac6c3f63b07b5dc88","metrics":{"accuracy":0.8166666666666667,"auc":0.9445701357466063,"logloss":0.318054117371063,"precision":0.7586206896551724,"recall":0.8461538461538461}}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,5f695da206c9c73f25cb74a017410eda6bedf5a7520ae64ac6c3f63b07b5dc88}	2026-12-25 18:27:08.924718+00
0caff3f4-83fd-44f4-ac01-e096b6116927	d3ddebdd171beb78a4f424959f4f9ed6179477b4286fe7ca2d34de02c85fcfc8	{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"part":"test","rows":60},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333}}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4}	2026-12-25 18:27:09.284299+00
\.
COPY millrace.checkpoints (store, key, round, object, saved_at) FROM stdin;
\.
COPY millrace.clock (singleton, skew) FROM stdin;
t	00:00:00
\.
COPY millrace.engine (singleton, version) FROM stdin;
t	14
\.
COPY millrace.events (run_id, id, event) FROM stdin;
02a0d44d-4325-4d67-9a0f-2f93ecba7669	1	{"id":1,"at":"2026-12-25T18:27:07.874354Z","kind":"run_submitted"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	2	{"id":2,"at":"2026-12-25T18:27:07.874354Z","kind":"step_ended","step":"gate.baseline","state":"skipped","message":"there is no churn@production yet"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	3	{"id":3,"at":"2026-12-25T18:27:07.874354Z","kind":"attempt_started","step":"raw","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	4	{"id":4,"at":"2026-12-25T18:27:07.901889Z","kind":"attempt_ended","step":"raw","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	5	{"id":5,"at":"2026-12-25T18:27:07.901889Z","kind":"step_ended","step":"raw","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	6	{"id":6,"at":"2026-12-25T18:27:07.901889Z","kind":"attempt_started","step":"split","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	7	{"id":7,"at":"2026-12-25T18:27:07.908406Z","kind":"attempt_ended","step":"split","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	8	{"id":8,"at":"2026-12-25T18:27:07.908406Z","kind":"step_ended","step":"split","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	9	{"id":9,"at":"2026-12-25T18:27:07.908406Z","kind":"step_ended","step":"gate.baseline-report","state":"skipped","message":"its input `gate.baseline` was skipped"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	10	{"id":10,"at":"2026-12-25T18:27:07.908406Z","kind":"attempt_started","step":"trees","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	11	{"id":11,"at":"2026-12-25T18:27:07.908406Z","kind":"attempt_started","step":"trees","item":1,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	12	{"id":12,"at":"2026-12-25T18:27:07.922357Z","kind":"attempt_ended","step":"trees","item":1,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	13	{"id":13,"at":"2026-12-25T18:27:07.922357Z","kind":"attempt_started","step":"cities","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	14	{"id":14,"at":"2026-12-25T18:27:07.92773Z","kind":"attempt_ended","step":"trees","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	15	{"id":15,"at":"2026-12-25T18:27:07.92773Z","kind":"step_ended","step":"trees","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	16	{"id":16,"at":"2026-12-25T18:27:07.92773Z","kind":"step_ended","step":"gbdt","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	17	{"id":17,"at":"2026-12-25T18:27:08.486429Z","kind":"attempt_ended","step":"cities","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	18	{"id":18,"at":"2026-12-25T18:27:08.486429Z","kind":"step_ended","step":"cities","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	19	{"id":19,"at":"2026-12-25T18:27:08.486429Z","kind":"attempt_started","step":"tags","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	20	{"id":20,"at":"2026-12-25T18:27:08.916768Z","kind":"attempt_ended","step":"tags","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	21	{"id":21,"at":"2026-12-25T18:27:08.916768Z","kind":"step_ended","step":"tags","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	22	{"id":22,"at":"2026-12-25T18:27:08.916768Z","kind":"attempt_started","step":"linear","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	23	{"id":23,"at":"2026-12-25T18:27:08.924718Z","kind":"attempt_ended","step":"linear","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	24	{"id":24,"at":"2026-12-25T18:27:08.924718Z","kind":"step_ended","step":"linear","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	25	{"id":25,"at":"2026-12-25T18:27:08.924718Z","kind":"attempt_started","step":"report","item":0,"attempt":1,"message":"sample"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	26	{"id":26,"at":"2026-12-25T18:27:09.284299Z","kind":"attempt_ended","step":"report","item":0,"attempt":1,"state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	27	{"id":27,"at":"2026-12-25T18:27:09.284299Z","kind":"step_ended","step":"report","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	28	{"id":28,"at":"2026-12-25T18:27:09.284299Z","kind":"step_ended","step":"gate","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	29	{"id":29,"at":"2026-12-25T18:27:09.284299Z","kind":"step_ended","step":"publish","state":"succeeded"}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	30	{"id":30,"at":"2026-12-25T18:27:09.284299Z","kind":"run_ended","state":"succeeded"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	1	{"id":1,"at":"2026-12-25T18:27:09.42546Z","kind":"run_submitted"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	2	{"id":2,"at":"2026-12-25T18:27:09.42546Z","kind":"step_ended","step":"model","state":"succeeded"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	3	{"id":3,"at":"2026-12-25T18:27:09.42546Z","kind":"attempt_started","step":"rows","item":0,"attempt":1,"message":"sample"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	4	{"id":4,"at":"2026-12-25T18:27:09.43207Z","kind":"attempt_ended","step":"rows","item":0,"attempt":1,"state":"failed","message":"no file matches `rows.csv` under the data root"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	5	{"id":5,"at":"2026-12-25T18:27:09.43207Z","kind":"step_ended","step":"rows","state":"failed","message":"no file matches `rows.csv` under the data root"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	6	{"id":6,"at":"2026-12-25T18:27:09.43207Z","kind":"step_ended","step":"scores","state":"skipped","message":"`rows` failed"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	7	{"id":7,"at":"2026-12-25T18:27:09.43207Z","kind":"step_ended","step":"out","state":"skipped","message":"`rows` failed"}
f3d809a2-929a-4928-8ab3-a6775d7bf767	8	{"id":8,"at":"2026-12-25T18:27:09.43207Z","kind":"run_ended","state":"failed","message":"step `rows` failed: no file matches `rows.csv` under the data root"}
c017441d-baf2-4787-9d89-56b42db6a741	1	{"id":1,"at":"2026-12-25T18:27:09.641643Z","kind":"run_submitted"}
c017441d-baf2-4787-9d89-56b42db6a741	2	{"id":2,"at":"2026-12-25T18:27:09.641643Z","kind":"step_ended","step":"gate.baseline","state":"skipped","message":"there is no later@production yet"}
\.
COPY millrace.executors (id, spec, store, draining, cordoned, token, joined_at) FROM stdin;
\.
COPY millrace.launches (executor_id, hash) FROM stdin;
\.
COPY millrace.leases (executor_id, term, heartbeat_at) FROM stdin;
\.
COPY millrace.log_chunks (run_id, first_line, last_line, step_name, item, attempt, rank, received_at, levels, lines) FROM stdin;
02a0d44d-4325-4d67-9a0f-2f93ecba7669	1	1	raw	0	1	-1	2026-12-25 18:27:07.900509+00	i	read 300 rows of 8 columns (bool: member; float: spend; int: id, age, churned; string: city, tags; timestamp: joined)
02a0d44d-4325-4d67-9a0f-2f93ecba7669	2	2	split	0	1	-1	2026-12-25 18:27:07.906912+00	i	180 training, 60 validation and 60 test rows
02a0d44d-4325-4d67-9a0f-2f93ecba7669	3	13	trees	1	1	-1	2026-12-25 18:27:07.919967+00	iiiiiiiiiii	binned 180 training and 60 validation rows: 6 dense and 0 sparse features, 170 bins, avx2 kernels\nround 1: valid logloss 0.633677\nround 2: valid logloss 0.591782\nround 3: valid logloss 0.553566\nround 4: valid logloss 0.524052\nround 5: valid logloss 0.497690\nround 6: valid logloss 0.475902\nround 7: valid logloss 0.458215\nround 8: valid logloss 0.442606\nround 9: valid logloss 0.429372\nround 10: valid logloss 0.418498
02a0d44d-4325-4d67-9a0f-2f93ecba7669	14	24	trees	0	1	-1	2026-12-25 18:27:07.924224+00	iiiiiiiiiii	binned 180 training and 60 validation rows: 6 dense and 0 sparse features, 170 bins, avx2 kernels\nround 1: valid logloss 0.643648\nround 2: valid logloss 0.610012\nround 3: valid logloss 0.580538\nround 4: valid logloss 0.556563\nround 5: valid logloss 0.531103\nround 6: valid logloss 0.514430\nround 7: valid logloss 0.497924\nround 8: valid logloss 0.485995\nround 9: valid logloss 0.470861\nround 10: valid logloss 0.460079
02a0d44d-4325-4d67-9a0f-2f93ecba7669	25	31	linear	0	1	-1	2026-12-25 18:27:08.923852+00	iiiiiii	epoch 1: train accuracy 0.900000, train auc 0.942367, train logloss 0.363124, valid accuracy 0.850000, valid auc 0.932127, valid logloss 0.394798\nepoch 2: train accuracy 0.900000, train auc 0.953422, train logloss 0.289487, valid accuracy 0.816667, valid auc 0.941176, valid logloss 0.326996\nepoch 3: train accuracy 0.905556, train auc 0.956776, train logloss 0.267254, valid accuracy 0.816667, valid auc 0.944570, valid logloss 0.315802\nepoch 4: train accuracy 0.900000, train auc 0.957148, train logloss 0.262898, valid accuracy 0.816667, valid auc 0.944570, valid logloss 0.317160\nepoch 5: train accuracy 0.900000, train auc 0.957397, train logloss 0.262621, valid accuracy 0.816667, valid auc 0.944570, valid logloss 0.318078\nepoch 6: train accuracy 0.900000, train auc 0.957397, train logloss 0.262619, valid accuracy 0.816667, valid auc 0.944570, valid logloss 0.318055\nepoch 7: train accuracy 0.900000, train auc 0.957397, train logloss 0.262619, valid accuracy 0.816667, valid auc 0.944570, valid logloss 0.318054
\.
COPY millrace.log_heads (run_id, lines) FROM stdin;
02a0d44d-4325-4d67-9a0f-2f93ecba7669	31
\.
COPY millrace.model_aliases (name, alias, version, earlier, updated_at) FROM stdin;
churn	production	1	{}	2026-12-25 18:27:09.287371+00
\.
COPY millrace.model_versions (name, version, digest, output, objects, lineage, created_at) FROM stdin;
churn	1	7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85	{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"part":"test","rows":60},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333},"warnings":["there is no churn@production yet, so nothing was compared"]}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4}	{"run":"02a0d44d-4325-4d67-9a0f-2f93ecba7669","pipeline":"train","params":{"model":"churn","seed":0},"steps":[{"name":"raw","uses":"read","version":"1","plugin":null,"options":{"id":"id","label":"churned","path":"sample/rows.csv"},"digest":"994613ae5f8d2464e49ceb0c04f76643ad561e5a9f296c4a14824ad32d1561c5"},{"name":"split","uses":"split","version":"1","plugin":null,"options":{"fraction":0.2,"seed":0,"test":0.2},"digest":"b460e1da2649197939d23cb324d59088fc7de301695de7a138fa9d15277e3208"},{"name":"cities","uses":"target_encode","version":"1:fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611","plugin":null,"options":{"columns":["city"]},"digest":"f03678b3d01c7878fdee648fdd22844d53543bf153575064f32e88668785fe05"},{"name":"tags","uses":"count_vectorize","version":"1:853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","plugin":null,"options":{"columns":["tags"],"separator":"+"},"digest":"f3a2c463e4532a7270d00269a1e3027945268d35f07b02d00c6ef200ec5120ac"},{"name":"linear","uses":"linear","version":"1","plugin":null,"options":{"objective":"binary"},"digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85"},{"name":"report","uses":"evaluate","version":"1:cd3a0cecd1c1c7c3709e185dd18e2bcc10a005e8c0bbc60d34943a6aa570079b","plugin":null,"options":{},"digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85"},{"name":"gate","uses":"gate","version":null,"plugin":null,"options":{"baseline":"churn@production","min":{"auc":0.6}},"digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85"}]}	2026-12-25 18:27:09.286403+00
\.
COPY millrace.pipeline_revisions (name, revision, request, objects, created_at) FROM stdin;
nightly	1	{"source":"name: nightly\\nschedule: {cron: \\"0 3 29 2 *\\", timezone: Europe/Paris, overlap: queue, catchup: none}\\nsteps:\\n  model: {uses: load_model, with: {ref: churn@production}}\\n  rows: {uses: read, in: {schema: model}, with: {path: rows.csv}}\\n  scores: {uses: predict, in: {model: model, data: rows}}\\n  out: {uses: write, in: scores, with: {path: nightly.csv}}\\n","params":{},"plugins":{}}	{}	2026-12-25 18:27:09.409033+00
\.
COPY millrace.pipelines (name, revision, schedule, paused, fired_until, last_skip, updated_at) FROM stdin;
nightly	1	{"cron":"0 3 29 2 *","timezone":"Europe/Paris","overlap":"queue","catchup":"none"}	f	2026-12-25 18:27:09.408839+00	\N	2026-12-25 18:27:09.408849+00
\.
COPY millrace.plugin_descriptions (digest, info) FROM stdin;
\.
COPY millrace.plugins (name, version, digest, created_at) FROM stdin;
\.
COPY millrace.pools (name, most_tasks) FROM stdin;
\.
COPY millrace.revoked_executors (id, revoked_at) FROM stdin;
ec678bfb-dedd-4391-84b1-589379e900c6	2026-12-25 18:27:09.62334+00
\.
COPY millrace.run_specs (run_id, spec, request, objects) FROM stdin;
02a0d44d-4325-4d67-9a0f-2f93ecba7669	{"id":"02a0d44d-4325-4d67-9a0f-2f93ecba7669","plan":{"name":"train","params":{"model":"churn","seed":0},"steps":[{"name":"raw","uses":"read","action":{"worker":{"implementation":{"builtin":"read"},"version":"1","cache":"by_inputs_and_files","input_files":["path"]}},"options":{"id":"id","label":"churned","path":"sample/rows.csv"},"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"split","uses":"split","action":{"worker":{"implementation":{"builtin":"split"},"version":"1","cache":"by_inputs"}},"options":{"fraction":0.2,"seed":0,"test":0.2},"inputs":[{"port":"data","from":0}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"trees","uses":"gbdt","action":{"worker":{"implementation":{"builtin":"gbdt"},"version":"1","cache":"by_inputs"}},"options":{"num_iterations":10,"objective":"binary"},"inputs":[{"port":"data","from":1}],"sweep":[{"option":"num_leaves","values":{"list":[3,7]}}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gbdt","uses":"pick_best","action":{"server":"pick_best"},"options":{"maximize":"auc"},"inputs":[{"port":"candidates","from":2,"kind":"gather"}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"cities","uses":"target_encode","action":{"worker":{"implementation":{"builtin":"target_encode"},"version":"1:fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611","cache":"by_inputs"}},"options":{"columns":["city"]},"inputs":[{"port":"data","from":1}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"tags","uses":"count_vectorize","action":{"worker":{"implementation":{"builtin":"count_vectorize"},"version":"1:853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","cache":"by_inputs"}},"options":{"columns":["tags"],"separator":"+"},"inputs":[{"port":"data","from":4}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"linear","uses":"linear","action":{"worker":{"implementation":{"builtin":"linear"},"version":"1","cache":"by_inputs"}},"options":{"objective":"binary"},"inputs":[{"port":"data","from":5}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"report","uses":"evaluate","action":{"worker":{"implementation":{"builtin":"evaluate"},"version":"1:cd3a0cecd1c1c7c3709e185dd18e2bcc10a005e8c0bbc60d34943a6aa570079b","cache":"by_inputs"}},"inputs":[{"port":"model","from":6},{"port":"data","from":1}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gate.baseline","uses":"load_model","action":{"server":"load_baseline"},"options":{"ref":"churn@production"},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gate.baseline-report","uses":"evaluate","action":{"worker":{"implementation":{"builtin":"evaluate"},"version":"1:cd3a0cecd1c1c7c3709e185dd18e2bcc10a005e8c0bbc60d34943a6aa570079b","cache":"by_inputs"}},"inputs":[{"port":"model","from":8},{"port":"data","from":1}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gate","uses":"gate","action":{"server":"gate"},"options":{"baseline":"churn@production","min":{"auc":0.6}},"inputs":[{"port":"model","from":7},{"port":"baseline","from":9,"kind":"if_any"}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"publish","uses":"register","action":{"server":"register"},"options":{"alias":"production","name":"churn"},"inputs":[{"port":"model","from":10}],"condition":{"expression":"steps.gbdt.metrics.auc > 0.5","steps":[3]},"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}}]},"store":"0caff3f4-83fd-44f4-ac01-e096b6116927","files":{"server":{"uploads":{"sample/rows.csv":[{"name":"sample/rows.csv","digest":"24ec232098a41bca1b00659eb3f23dd93e6918643845ab8466121850c41252cc"}]},"download":true}},"no_cache":false,"fresh":[],"queue":null,"created_at":"2026-12-25T18:27:07.874354Z","scheduled_for":"2026-12-25T18:27:07.871556Z"}	{"source":"name: train\\nparams: {model: churn, seed: 0}\\ndefaults: {retries: 1, timeout: 1h}\\nsteps:\\n  raw: {uses: read, with: {path: sample/rows.csv, label: churned, id: id}}\\n  split: {uses: split, in: raw, with: {fraction: 0.2, test: 0.2, seed: $seed}}\\n  trees: {uses: gbdt, in: split, with: {objective: binary, num_iterations: 10}, sweep: {num_leaves: [3, 7]}}\\n  gbdt: {uses: pick_best, in: trees, with: {maximize: auc}}\\n  cities: {uses: target_encode, in: split, with: {columns: [city]}}\\n  tags: {uses: count_vectorize, in: cities, with: {columns: [tags], separator: \\"+\\"}}\\n  linear: {uses: linear, in: tags, with: {objective: binary}}\\n  report: {uses: evaluate, in: {model: linear, data: split}}\\n  gate: {uses: gate, in: report, with: {min: {auc: 0.6}, baseline: \\"${model}@production\\"}}\\n  publish: {uses: register, in: gate, if: \\"steps.gbdt.metrics.auc > 0.5\\", with: {name: $model, alias: production}}\\n","params":{},"plugins":{}}	{24ec232098a41bca1b00659eb3f23dd93e6918643845ab8466121850c41252cc}
f3d809a2-929a-4928-8ab3-a6775d7bf767	{"id":"f3d809a2-929a-4928-8ab3-a6775d7bf767","plan":{"name":"nightly","params":{},"steps":[{"name":"model","uses":"load_model","action":{"server":"load_model"},"options":{"ref":"churn@production"},"stall_timeout":{"secs":600,"nanos":0}},{"name":"rows","uses":"read","action":{"worker":{"implementation":{"builtin":"read"},"version":"1","cache":"by_inputs_and_files","input_files":["path"]}},"options":{"path":"rows.csv"},"inputs":[{"port":"schema","from":0}],"stall_timeout":{"secs":600,"nanos":0}},{"name":"scores","uses":"predict","action":{"worker":{"implementation":{"builtin":"predict"},"version":"1","cache":"by_inputs"}},"inputs":[{"port":"model","from":0},{"port":"data","from":1}],"stall_timeout":{"secs":600,"nanos":0}},{"name":"out","uses":"write","action":{"worker":{"implementation":{"builtin":"write"},"version":"1","cache":"off","output_files":["path"]}},"options":{"path":"nightly.csv"},"inputs":[{"port":"data","from":2}],"stall_timeout":{"secs":600,"nanos":0}}]},"store":"0caff3f4-83fd-44f4-ac01-e096b6116927","files":{"server":{"uploads":{},"download":false}},"no_cache":false,"fresh":[],"queue":null,"created_at":"2026-12-25T18:27:09.42546Z","scheduled_for":"2026-12-25T18:27:09.422846Z"}	{"source":"name: nightly\\nschedule: {cron: \\"0 3 29 2 *\\", timezone: Europe/Paris, overlap: queue, catchup: none}\\nsteps:\\n  model: {uses: load_model, with: {ref: churn@production}}\\n  rows: {uses: read, in: {schema: model}, with: {path: rows.csv}}\\n  scores: {uses: predict, in: {model: model, data: rows}}\\n  out: {uses: write, in: scores, with: {path: nightly.csv}}\\n","params":{},"plugins":{}}	{}
c017441d-baf2-4787-9d89-56b42db6a741	{"id":"c017441d-baf2-4787-9d89-56b42db6a741","plan":{"name":"train","params":{"model":"later","seed":1},"steps":[{"name":"raw","uses":"read","action":{"worker":{"implementation":{"builtin":"read"},"version":"1","cache":"by_inputs_and_files","input_files":["path"]}},"options":{"id":"id","label":"churned","path":"sample/rows.csv"},"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"split","uses":"split","action":{"worker":{"implementation":{"builtin":"split"},"version":"1","cache":"by_inputs"}},"options":{"fraction":0.2,"seed":1,"test":0.2},"inputs":[{"port":"data","from":0}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"trees","uses":"gbdt","action":{"worker":{"implementation":{"builtin":"gbdt"},"version":"1","cache":"by_inputs"}},"options":{"num_iterations":10,"objective":"binary"},"inputs":[{"port":"data","from":1}],"sweep":[{"option":"num_leaves","values":{"list":[3,7]}}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gbdt","uses":"pick_best","action":{"server":"pick_best"},"options":{"maximize":"auc"},"inputs":[{"port":"candidates","from":2,"kind":"gather"}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"cities","uses":"target_encode","action":{"worker":{"implementation":{"builtin":"target_encode"},"version":"1:fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611","cache":"by_inputs"}},"options":{"columns":["city"]},"inputs":[{"port":"data","from":1}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"tags","uses":"count_vectorize","action":{"worker":{"implementation":{"builtin":"count_vectorize"},"version":"1:853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","cache":"by_inputs"}},"options":{"columns":["tags"],"separator":"+"},"inputs":[{"port":"data","from":4}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"linear","uses":"linear","action":{"worker":{"implementation":{"builtin":"linear"},"version":"1","cache":"by_inputs"}},"options":{"objective":"binary"},"inputs":[{"port":"data","from":5}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"report","uses":"evaluate","action":{"worker":{"implementation":{"builtin":"evaluate"},"version":"1:cd3a0cecd1c1c7c3709e185dd18e2bcc10a005e8c0bbc60d34943a6aa570079b","cache":"by_inputs"}},"inputs":[{"port":"model","from":6},{"port":"data","from":1}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gate.baseline","uses":"load_model","action":{"server":"load_baseline"},"options":{"ref":"later@production"},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gate.baseline-report","uses":"evaluate","action":{"worker":{"implementation":{"builtin":"evaluate"},"version":"1:cd3a0cecd1c1c7c3709e185dd18e2bcc10a005e8c0bbc60d34943a6aa570079b","cache":"by_inputs"}},"inputs":[{"port":"model","from":8},{"port":"data","from":1}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"gate","uses":"gate","action":{"server":"gate"},"options":{"baseline":"later@production","min":{"auc":0.6}},"inputs":[{"port":"model","from":7},{"port":"baseline","from":9,"kind":"if_any"}],"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}},{"name":"publish","uses":"register","action":{"server":"register"},"options":{"alias":"production","name":"later"},"inputs":[{"port":"model","from":10}],"condition":{"expression":"steps.gbdt.metrics.auc > 0.5","steps":[3]},"retries":{"count":1,"delay":{"secs":1,"nanos":0},"backoff":2.0,"max_delay":{"secs":300,"nanos":0},"memory_growth":2.0},"timeout":{"secs":3600,"nanos":0},"stall_timeout":{"secs":600,"nanos":0}}]},"store":"0caff3f4-83fd-44f4-ac01-e096b6116927","files":{"server":{"uploads":{"sample/rows.csv":[{"name":"sample/rows.csv","digest":"24ec232098a41bca1b00659eb3f23dd93e6918643845ab8466121850c41252cc"}]},"download":true}},"no_cache":false,"fresh":[],"queue":null,"created_at":"2026-12-25T18:27:09.641643Z","scheduled_for":"2026-12-25T18:27:09.639682Z"}	{"source":"name: train\\nparams: {model: churn, seed: 0}\\ndefaults: {retries: 1, timeout: 1h}\\nsteps:\\n  raw: {uses: read, with: {path: sample/rows.csv, label: churned, id: id}}\\n  split: {uses: split, in: raw, with: {fraction: 0.2, test: 0.2, seed: $seed}}\\n  trees: {uses: gbdt, in: split, with: {objective: binary, num_iterations: 10}, sweep: {num_leaves: [3, 7]}}\\n  gbdt: {uses: pick_best, in: trees, with: {maximize: auc}}\\n  cities: {uses: target_encode, in: split, with: {columns: [city]}}\\n  tags: {uses: count_vectorize, in: cities, with: {columns: [tags], separator: \\"+\\"}}\\n  linear: {uses: linear, in: tags, with: {objective: binary}}\\n  report: {uses: evaluate, in: {model: linear, data: split}}\\n  gate: {uses: gate, in: report, with: {min: {auc: 0.6}, baseline: \\"${model}@production\\"}}\\n  publish: {uses: register, in: gate, if: \\"steps.gbdt.metrics.auc > 0.5\\", with: {name: $model, alias: production}}\\n","params":{"model":"later","seed":1},"plugins":{}}	{24ec232098a41bca1b00659eb3f23dd93e6918643845ab8466121850c41252cc}
\.
COPY millrace.runs (id, number, pipeline, state, version, status, created_at, finished_at, scheduled_for, submitted_by, retry_of, idempotency_key, request_digest) FROM stdin;
c017441d-baf2-4787-9d89-56b42db6a741	3	train	queued	14	{"state":"queued","ending":null,"held":false,"owner":null,"error":null,"started_at":null,"finished_at":null,"retried_at":null,"served_at":null,"last_event":2,"models":{}}	2026-12-25 18:27:09.641643+00	\N	\N	sample	\N	a003b7c1-475b-4f8e-839c-3e0806e42136	04e51d9aada1713e2d94d13a98fad83eaf7e50da7e6a347dc1ce07fea6ab9211
02a0d44d-4325-4d67-9a0f-2f93ecba7669	1	train	succeeded	10	{"state":"succeeded","ending":null,"held":false,"owner":null,"error":null,"started_at":"2026-12-25T18:27:07.874354Z","finished_at":"2026-12-25T18:27:09.284299Z","retried_at":null,"served_at":"2026-12-25T18:27:08.924718Z","last_event":30,"models":{}}	2026-12-25 18:27:07.874354+00	2026-12-25 18:27:09.284299+00	\N	sample	\N	6caa8067-9a03-437e-91e3-88f38f768c06	7aeedb53181b65543c2558d05b2ed00bd462edc4423ec1c15d9383e36b8d4c61
f3d809a2-929a-4928-8ab3-a6775d7bf767	2	nightly	failed	12	{"state":"failed","ending":null,"held":false,"owner":null,"error":"step `rows` failed: no file matches `rows.csv` under the data root","started_at":"2026-12-25T18:27:09.42546Z","finished_at":"2026-12-25T18:27:09.43207Z","retried_at":null,"served_at":"2026-12-25T18:27:09.42546Z","last_event":8,"models":{"churn@production":{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"name":"churn","version":1},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333}}}}	2026-12-25 18:27:09.42546+00	2026-12-25 18:27:09.43207+00	\N	sample	\N	\N	\N
\.
COPY millrace.tasks (run_id, step, item, version, task, objects) FROM stdin;
02a0d44d-4325-4d67-9a0f-2f93ecba7669	8	0	2	{"state":"succeeded","finished_at":"2026-12-25T18:27:07.874354Z"}	{}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	0	0	3	{"state":"succeeded","key":"4626bbdd762c15b3fe532fbdad0afecbea8051ff4b3afc7c0655fdda57c15510","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"table","digest":"994613ae5f8d2464e49ceb0c04f76643ad561e5a9f296c4a14824ad32d1561c5","parts":["6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1"]}},"queued_at":"2026-12-25T18:27:07.874354Z","started_at":"2026-12-25T18:27:07.874354Z","finished_at":"2026-12-25T18:27:07.901889Z"}	{994613ae5f8d2464e49ceb0c04f76643ad561e5a9f296c4a14824ad32d1561c5,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	1	0	4	{"state":"succeeded","sources":[0],"key":"2efc1ddff2cf38e9edc04ca0ea5350bdb036c3632288a1908f0d9cb3f0fed488","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"table","digest":"b460e1da2649197939d23cb324d59088fc7de301695de7a138fa9d15277e3208","parts":["28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91","6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1"]}},"queued_at":"2026-12-25T18:27:07.901889Z","started_at":"2026-12-25T18:27:07.901889Z","finished_at":"2026-12-25T18:27:07.908406Z"}	{b460e1da2649197939d23cb324d59088fc7de301695de7a138fa9d15277e3208,28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	2	1	5	{"state":"succeeded","swept":{"num_leaves":7},"origin":[{"step":2,"item":1}],"sources":[0],"key":"2167d69e9003e1512c55ec63e177f787dfa9cd04f13af20a0d8080d3e4ebbcf2","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"model","digest":"a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4","parts":["0ae6d29aa04abda7f818d2534c1d4429358fece08950e62274e81586ece587e7"]},"json":{"rounds":10,"rounds_kept":10},"report":"69f4e5f40039c6c564cc9c2b3d1542cb8996bda34d83994d51a6628ea2c84a51","metrics":{"accuracy":0.85,"auc":0.9111990950226244,"logloss":0.4184982080827055,"precision":0.7741935483870968,"recall":0.9230769230769231}},"queued_at":"2026-12-25T18:27:07.908406Z","started_at":"2026-12-25T18:27:07.908406Z","finished_at":"2026-12-25T18:27:07.922357Z"}	{a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4,0ae6d29aa04abda7f818d2534c1d4429358fece08950e62274e81586ece587e7,69f4e5f40039c6c564cc9c2b3d1542cb8996bda34d83994d51a6628ea2c84a51}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	2	0	6	{"state":"succeeded","swept":{"num_leaves":3},"origin":[{"step":2,"item":0}],"sources":[0],"key":"8d0cc6619863a4daa2d7c3371a301b76a96b7a4925115502b64719c35bf7db0c","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"model","digest":"bbe2d9b587610aeee9c26b0f2f22dfc8e4547e147fc9baccd4f86c9501db218a","parts":["ef2350177e7964e6bd44f33c04fb9d7ab80913bff8c7ff2ded73381db7ad0864"]},"json":{"rounds":10,"rounds_kept":10},"report":"37850f19b01e18a2c0455196a2f880bf0fcf26b16a695171b2671d23ce1a0869","metrics":{"accuracy":0.8333333333333334,"auc":0.9106334841628959,"logloss":0.46007896072760024,"precision":0.8076923076923077,"recall":0.8076923076923077}},"queued_at":"2026-12-25T18:27:07.908406Z","started_at":"2026-12-25T18:27:07.908406Z","finished_at":"2026-12-25T18:27:07.92773Z"}	{bbe2d9b587610aeee9c26b0f2f22dfc8e4547e147fc9baccd4f86c9501db218a,ef2350177e7964e6bd44f33c04fb9d7ab80913bff8c7ff2ded73381db7ad0864,37850f19b01e18a2c0455196a2f880bf0fcf26b16a695171b2671d23ce1a0869}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	4	0	7	{"state":"succeeded","sources":[0],"key":"73bfa1a306766a824476531b7867485e6bfdc4bd0a1d203296aebca277b10ac6","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"table","digest":"f03678b3d01c7878fdee648fdd22844d53543bf153575064f32e88668785fe05","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91","2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808","6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]}},"queued_at":"2026-12-25T18:27:07.908406Z","started_at":"2026-12-25T18:27:07.922357Z","finished_at":"2026-12-25T18:27:08.486429Z"}	{f03678b3d01c7878fdee648fdd22844d53543bf153575064f32e88668785fe05,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91,2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	3	0	6	{"state":"succeeded","sources":[0],"attempts":1,"output":{"artifact":{"kind":"model","digest":"a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4","parts":["0ae6d29aa04abda7f818d2534c1d4429358fece08950e62274e81586ece587e7"]},"json":{"failed":0,"leaderboard":[{"digest":"a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4","metrics":{"accuracy":0.85,"auc":0.9111990950226244,"logloss":0.4184982080827055,"precision":0.7741935483870968,"recall":0.9230769230769231},"options":{"num_leaves":7},"rank":1},{"digest":"bbe2d9b587610aeee9c26b0f2f22dfc8e4547e147fc9baccd4f86c9501db218a","metrics":{"accuracy":0.8333333333333334,"auc":0.9106334841628959,"logloss":0.46007896072760024,"precision":0.8076923076923077,"recall":0.8076923076923077},"options":{"num_leaves":3},"rank":2}],"metric":"auc","options":{"num_leaves":7},"output":{"rounds":10,"rounds_kept":10},"trials":2},"report":"69f4e5f40039c6c564cc9c2b3d1542cb8996bda34d83994d51a6628ea2c84a51","metrics":{"accuracy":0.85,"auc":0.9111990950226244,"logloss":0.4184982080827055,"precision":0.7741935483870968,"recall":0.9230769230769231}},"started_at":"2026-12-25T18:27:07.92773Z","finished_at":"2026-12-25T18:27:07.92773Z"}	{a64b7cf5ff7228a63dae5516af10fc65b126d03eee53cb334cf31d133f7f13d4,0ae6d29aa04abda7f818d2534c1d4429358fece08950e62274e81586ece587e7,69f4e5f40039c6c564cc9c2b3d1542cb8996bda34d83994d51a6628ea2c84a51}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	5	0	8	{"state":"succeeded","sources":[0],"key":"17f1803a79457a7540e0a6e54a5773cb3fde8b19ba02dc2e519c37d172f96625","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"table","digest":"f3a2c463e4532a7270d00269a1e3027945268d35f07b02d00c6ef200ec5120ac","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91","2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808","414082c0275a4914cafd5e2dbbc5b186093d0a2243704e3baa94351db0a4883d","6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]}},"queued_at":"2026-12-25T18:27:08.486429Z","started_at":"2026-12-25T18:27:08.486429Z","finished_at":"2026-12-25T18:27:08.916768Z"}	{f3a2c463e4532a7270d00269a1e3027945268d35f07b02d00c6ef200ec5120ac,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,28d00a5ca1243a222219e4d0d8ea786511488dacd2cb919fd2285ddb9c845a91,2ef6247713ec838767ebc3ad664a7d971469dc0dd2084fc179088b165b70c808,414082c0275a4914cafd5e2dbbc5b186093d0a2243704e3baa94351db0a4883d,6a51d1d4cd190e3ffe5b300d0168141da64cf3e7a1cdfaa50f1032db0c7459a1,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	6	0	9	{"state":"succeeded","sources":[0],"key":"ba83fecc003cb9f8257846a84d20b6a946737270768ac3734122a8f072a193f7","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"rounds":7,"rounds_kept":7},"report":"5f695da206c9c73f25cb74a017410eda6bedf5a7520ae64ac6c3f63b07b5dc88","metrics":{"accuracy":0.8166666666666667,"auc":0.9445701357466063,"logloss":0.318054117371063,"precision":0.7586206896551724,"recall":0.8461538461538461}},"queued_at":"2026-12-25T18:27:08.916768Z","started_at":"2026-12-25T18:27:08.916768Z","finished_at":"2026-12-25T18:27:08.924718Z"}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,5f695da206c9c73f25cb74a017410eda6bedf5a7520ae64ac6c3f63b07b5dc88}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	7	0	10	{"state":"succeeded","sources":[0,0],"key":"d3ddebdd171beb78a4f424959f4f9ed6179477b4286fe7ca2d34de02c85fcfc8","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"output":{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"part":"test","rows":60},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333}},"queued_at":"2026-12-25T18:27:08.924718Z","started_at":"2026-12-25T18:27:08.924718Z","finished_at":"2026-12-25T18:27:09.284299Z"}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	10	0	10	{"state":"succeeded","sources":[0,0],"attempts":1,"output":{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"part":"test","rows":60},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333},"warnings":["there is no churn@production yet, so nothing was compared"]},"started_at":"2026-12-25T18:27:09.284299Z","finished_at":"2026-12-25T18:27:09.284299Z"}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	11	0	10	{"state":"succeeded","sources":[0],"attempts":1,"output":{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"name":"churn","version":1},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333}},"started_at":"2026-12-25T18:27:09.284299Z","finished_at":"2026-12-25T18:27:09.284299Z"}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4}
f3d809a2-929a-4928-8ab3-a6775d7bf767	0	0	11	{"state":"succeeded","attempts":1,"output":{"artifact":{"kind":"model","digest":"7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85","parts":["09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e","853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8","8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540","fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340","fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611"]},"json":{"name":"churn","version":1},"report":"40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4","metrics":{"accuracy":0.7833333333333333,"auc":0.8622222222222221,"f1":0.7719298245614035,"logloss":0.4846675746956323,"pr_auc":0.873834907359345,"precision":0.8148148148148148,"recall":0.7333333333333333}},"started_at":"2026-12-25T18:27:09.42546Z","finished_at":"2026-12-25T18:27:09.42546Z"}	{7f490dd8cdb21257c4146c899b0b81bbc58d8d7f90d6abf12ad108b2c9e77a85,09ea299e8f3700bc5857a934b35fc3a1b95495b24ddf2012eb5ef3de22c1f29e,853788bd1ceee37ae987044339b2b2062e1631f59cedb6a3d4a4b0b6fbbd13d8,8b465ebf7ded5c3daa7e66365ce60beb2a7f573876aad79e1f14dd927ff7f540,fba3643f054da5352cff1d776653f61e80edd2978f8c01bf001bb355f006e340,fc8eae49cf5b387bf1c5c9520247e56d532a7a9cf059adfedc118937c373b611,40dddc2de8906dd640cd62169833f953438caee7045ddfa92de9b686216a4bf4}
f3d809a2-929a-4928-8ab3-a6775d7bf767	1	0	12	{"state":"failed","sources":[0],"key":"80ebd3d20216b54e177699d431c4d3fc655422b8078a85b02b9dc745919f430f","attempts":1,"ran_on":["ec678bfb-dedd-4391-84b1-589379e900c6"],"failure":{"kind":"bad_input","message":"no file matches `rows.csv` under the data root","executor":"sample","log_tail":[],"first_cause":null},"queued_at":"2026-12-25T18:27:09.42546Z","started_at":"2026-12-25T18:27:09.42546Z","finished_at":"2026-12-25T18:27:09.43207Z"}	{}
c017441d-baf2-4787-9d89-56b42db6a741	0	0	14	{"state":"ready","key":"8a20978b46690ba02c68c915d67dee9080cd66e29078911289219e9f10489c52","queued_at":"2026-12-25T18:27:09.641643Z"}	{}
c017441d-baf2-4787-9d89-56b42db6a741	8	0	14	{"state":"succeeded","finished_at":"2026-12-25T18:27:09.641643Z"}	{}
\.
COPY millrace.ticks (pipeline, instant, run_id) FROM stdin;
\.
COPY millrace.tokens (name, role, hash, created_at, revoked_at) FROM stdin;
sample	admin	96afd157f77b5c30106386024b43e5b957ca47761beaf946f0520df6f391a5ca	2026-12-25 18:27:07.715057+00	\N
\.
COPY millrace.verdicts (run_id, step, version, verdict) FROM stdin;
02a0d44d-4325-4d67-9a0f-2f93ecba7669	8	2	{"skipped":{"reason":"there is no churn@production yet"}}
02a0d44d-4325-4d67-9a0f-2f93ecba7669	9	4	{"skipped":{"reason":"its input `gate.baseline` was skipped"}}
f3d809a2-929a-4928-8ab3-a6775d7bf767	2	12	{"blocked":{"reason":"`rows` failed"}}
f3d809a2-929a-4928-8ab3-a6775d7bf767	3	12	{"blocked":{"reason":"`rows` failed"}}
c017441d-baf2-4787-9d89-56b42db6a741	8	14	{"skipped":{"reason":"there is no later@production yet"}}
\.
COPY millrace.webhooks (run_id, event, url, tries, due_at) FROM stdin;
\.
SELECT pg_catalog.setval('millrace.runs_number_seq', 3, true);
ALTER TABLE ONLY millrace._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY millrace.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY millrace.attempts
    ADD CONSTRAINT attempts_run_id_step_item_number_rank_key UNIQUE (run_id, step, item, number, rank);
ALTER TABLE ONLY millrace.cache
    ADD CONSTRAINT cache_pkey PRIMARY KEY (store, key);
ALTER TABLE ONLY millrace.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (store, key);
ALTER TABLE ONLY millrace.clock
    ADD CONSTRAINT clock_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY millrace.engine
    ADD CONSTRAINT engine_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY millrace.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run_id, id);
ALTER TABLE ONLY millrace.executors
    ADD CONSTRAINT executors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY millrace.launches
    ADD CONSTRAINT launches_hash_key UNIQUE (hash);
ALTER TABLE ONLY millrace.launches
    ADD CONSTRAINT launches_pkey PRIMARY KEY (executor_id);
ALTER TABLE ONLY millrace.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (executor_id);
ALTER TABLE ONLY millrace.log_chunks
    ADD CONSTRAINT log_chunks_pkey PRIMARY KEY (run_id, last_line);
ALTER TABLE ONLY millrace.log_heads
    ADD CONSTRAINT log_heads_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY millrace.model_aliases
    ADD CONSTRAINT model_aliases_pkey PRIMARY KEY (name, alias);
ALTER TABLE ONLY millrace.model_versions
    ADD CONSTRAINT model_versions_pkey PRIMARY KEY (name, version);
ALTER TABLE ONLY millrace.pipeline_revisions
    ADD CONSTRAINT pipeline_revisions_pkey PRIMARY KEY (name, revision);
ALTER TABLE ONLY millrace.pipelines
    ADD CONSTRAINT pipelines_pkey PRIMARY KEY (name);
ALTER TABLE ONLY millrace.plugin_descriptions
    ADD CONSTRAINT plugin_descriptions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY millrace.plugins
    ADD CONSTRAINT plugins_pkey PRIMARY KEY (name, version);
ALTER TABLE ONLY millrace.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (name);
ALTER TABLE ONLY millrace.revoked_executors
    ADD CONSTRAINT revoked_executors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY millrace.run_specs
    ADD CONSTRAINT run_specs_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY millrace.runs
    ADD CONSTRAINT runs_number_key UNIQUE (number);
ALTER TABLE ONLY millrace.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY millrace.runs
    ADD CONSTRAINT runs_submitted_by_idempotency_key_key UNIQUE (submitted_by, idempotency_key);
ALTER TABLE ONLY millrace.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (run_id, step, item);
ALTER TABLE ONLY millrace.ticks
    ADD CONSTRAINT ticks_pkey PRIMARY KEY (pipeline, instant);
ALTER TABLE ONLY millrace.ticks
    ADD CONSTRAINT ticks_run_id_key UNIQUE (run_id);
ALTER TABLE ONLY millrace.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY millrace.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY millrace.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (run_id, step);
ALTER TABLE ONLY millrace.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (run_id, event);
CREATE INDEX attempts_with_stacks_wanted ON millrace.attempts USING btree (executor_id) WHERE stacks_wanted;
CREATE INDEX runs_by_pipeline ON millrace.runs USING btree (pipeline, number);
CREATE INDEX runs_live ON millrace.runs USING btree (id) WHERE (finished_at IS NULL);
ALTER TABLE ONLY millrace.model_aliases
    ADD CONSTRAINT model_aliases_name_version_fkey FOREIGN KEY (name, version) REFERENCES millrace.model_versions(name, version);
ALTER TABLE ONLY millrace.pipeline_revisions
    ADD CONSTRAINT pipeline_revisions_name_fkey FOREIGN KEY (name) REFERENCES millrace.pipelines(name) ON DELETE CASCADE;
ALTER TABLE ONLY millrace.plugins
    ADD CONSTRAINT plugins_digest_fkey FOREIGN KEY (digest) REFERENCES millrace.plugin_descriptions(digest);
ALTER TABLE ONLY millrace.run_specs
    ADD CONSTRAINT run_specs_run_id_fkey FOREIGN KEY (run_id) REFERENCES millrace.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY millrace.ticks
    ADD CONSTRAINT ticks_run_id_fkey FOREIGN KEY (run_id) REFERENCES millrace.runs(id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED;
