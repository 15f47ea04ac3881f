-- A server that is paused while it holds the engine's lock must not stop the others for long.
set idle_in_transaction_session_timeout = '5s';
-- A plan made while a table was small would go on scanning it as it grows, until the next analyze.
set enable_seqscan = off;
-- No statement runs long enough to gain from being compiled.
set jit = off;
-- As UTC, but known to a Postgres that has no time zone files.
set timezone = 'GMT';
-- Nothing of ours holds a lock for long. Waiting on would only pile up requests behind whoever
-- does.
set lock_timeout = '2s';
-- Just short of `DEADLINE`, so that Postgres does not go on with a statement that has been given
-- up.
set statement_timeout = '9s';
