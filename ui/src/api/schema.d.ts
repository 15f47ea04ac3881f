// Generated from the OpenAPI document by scripts/test-ui --update.

export interface paths {
    "/api/v1/artifacts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Upload an object without knowing its digest */
        post: operations["add_artifact"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/artifacts/{digest}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Download an object
         * @description `HEAD` says whether it is there.
         */
        get: operations["download_artifact"];
        /** Upload an object under its BLAKE3 digest */
        put: operations["upload_artifact"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/artifacts/{digest}/distributions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Show the distribution of each of a table's columns
         * @description A whole number beyond 2^53 is given as text. A position beyond the last column is passed over.
         */
        get: operations["get_distributions"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/artifacts/{digest}/export/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download a table or model as a file */
        get: operations["export_artifact"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/artifacts/{digest}/model": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Show what kind of model an artifact is, and whether it runs code */
        get: operations["describe_model"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/artifacts/{digest}/preview": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Show a table's schema, null counts and first rows */
        get: operations["preview_table"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the executors that have a lease */
        get: operations["list_executors"];
        put?: never;
        /** Take a lease */
        post: operations["join"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Give up a lease */
        delete: operations["leave"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/cordon": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Give an executor no more work */
        post: operations["cordon"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/drain": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Cordon an executor and move its work
         * @description Its tasks save a checkpoint and go on elsewhere, at no cost in retries.
         */
        post: operations["drain"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/heartbeat": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Extend a lease
         * @description 410 means that it has been revoked, for good.
         */
        post: operations["heartbeat"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/labels": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Change an executor's labels
         * @description Its running tasks are left alone.
         */
        post: operations["relabel"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Store log lines and progress
         * @description Those of an attempt that the executor does not hold are dropped.
         */
        post: operations["ship_logs"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/stack-requests": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The attempts whose stacks are wanted
         * @description The executor sends them with its next logs.
         */
        get: operations["stack_requests"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/sync": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Report results and get work */
        post: operations["sync"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/executors/{id}/uncordon": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Give an executor work again */
        post: operations["uncordon"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/gc": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Remove old runs, logs and artifacts
         * @description What the request leaves out is kept for as long as the server itself keeps it.
         */
        post: operations["collect_garbage"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/gc/claims/{claim}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Stop keeping objects for a database that no longer uses the store */
        delete: operations["forget_claim"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/me": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Who the token says you are */
        get: operations["get_identity"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/models": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List registered models */
        get: operations["list_models"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/models/{ref}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Show one version, with its lineage */
        get: operations["get_model"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/models/{ref}/aliases/{alias}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** Point an alias at a version */
        put: operations["promote"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/models/{ref}/aliases/{alias}/rollback": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Point an alias back at the version that it had before */
        post: operations["roll_back"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/models/{ref}/predict": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Score raw rows */
        post: operations["predict"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/models/{ref}/versions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a model's versions */
        get: operations["list_versions"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/openapi.json": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** This document */
        get: operations["get_openapi"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/outline": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * List a pipeline's parameters and files
         * @description Unlike `/validate`, this gives what it can of a pipeline that is not valid, such as one whose data is still to come.
         */
        post: operations["outline"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pipelines": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List saved pipelines */
        get: operations["list_pipelines"];
        put?: never;
        /**
         * Save a revision of a pipeline
         * @description Its plugins are pinned now, and so is the upload `<Python code>`. Its data paths resolve under the data root at
         *     each run. `no_cache` and `download` hold for all its runs.
         */
        post: operations["apply"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pipelines/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Show a saved pipeline */
        get: operations["get_pipeline"];
        put?: never;
        post?: never;
        /** Remove a saved pipeline; its runs stay */
        delete: operations["delete_pipeline"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pipelines/{name}/backfill": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Start a run for each tick in a span that has none */
        post: operations["backfill"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pipelines/{name}/pause": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Pause a schedule */
        post: operations["pause"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pipelines/{name}/resume": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Resume a schedule from now */
        post: operations["resume"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pipelines/{name}/runs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Start a saved pipeline now */
        post: operations["start_pipeline"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/plan": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Say what would run, and why it is not cached */
        post: operations["plan"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/plugins": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List pushed plugins */
        get: operations["list_plugins"];
        put?: never;
        /**
         * Publish an uploaded plugin under the name and version that it gives itself
         * @description A version never changes: the same bytes again do nothing, and others are refused.
         */
        post: operations["push_plugin"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/plugins/{ref}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Show a pushed plugin */
        get: operations["get_plugin"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pools": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the pools that have a limit or are in use */
        get: operations["list_pools"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/pools/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** Set how many of a pool's tasks may run at once */
        put: operations["set_pool"];
        post?: never;
        /**
         * Unset a pool's limit
         * @description Its tasks then run one at a time.
         */
        delete: operations["remove_pool"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List runs, newest first */
        get: operations["list_runs"];
        put?: never;
        /** Start a run */
        post: operations["submit"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Show a run with its steps */
        get: operations["get_run"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/attempts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a run's attempts on executors */
        get: operations["list_attempts"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Cancel a run
         * @description It becomes `cancelled` once its executors have confirmed that its work is dead. A run that has ended stays as it is.
         */
        post: operations["cancel_run"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/events": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Stream a run's events
         * @description Server-sent events, each with its number as the id and an `Event` as JSON data. The stream ends after the run has.
         */
        get: operations["stream_events"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a run's log */
        get: operations["get_logs"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The metrics of each step that has any */
        get: operations["get_metrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/profile": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * A run's wall-clock profile
         * @description The attempts' profiles, merged under their steps' names, with the time that they waited to start.
         */
        get: operations["get_profile"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/query": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Query a run's tables with SQL */
        post: operations["query_run"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/query/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Download the whole result of a query as a file */
        post: operations["export_query"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/retry": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Retry a run
         * @description Without `from`, `params` or `uploads`, a failed or cancelled run goes on under its own id. With any of them, a
         *     new run takes over the results that they leave unchanged.
         */
        post: operations["retry_run"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/source": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The pipeline file that a run was started from */
        get: operations["get_source"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/steps/{step}/output": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** What a step produced */
        get: operations["get_output"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/steps/{step}/register": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Register the model that a step made
         * @description It does what a `register` step after that one would have done.
         */
        post: operations["register"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/steps/{step}/sql": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** A step's SQL, and the values of its parameters */
        get: operations["get_step_sql"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/steps/{step}/stacks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Where a running step is now
         * @description Asks the executors of its running tasks, at most 16, and waits up to ten seconds for them.
         */
        get: operations["get_stacks"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/tasks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a run's tasks */
        get: operations["list_tasks"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/runs/{id}/uploads": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The uploads and plugins that a run was given
         * @description With the run's source, they are what it takes to submit it again.
         */
        get: operations["get_uploads"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/schema": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The JSON Schema of a pipeline file */
        get: operations["schema"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/session": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether this browser is signed in, and as whom */
        get: operations["get_session"];
        put?: never;
        /**
         * Sign in
         * @description Keeps the token in an HttpOnly cookie, which then stands in for the `Authorization` header.
         */
        post: operations["sign_in"];
        /**
         * Sign out
         * @description Removes the cookie. The token stays valid until it is revoked.
         */
        delete: operations["sign_out"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/tokens": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List tokens, revoked ones too */
        get: operations["list_tokens"];
        put?: never;
        /** Make a token */
        post: operations["create_token"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/tokens/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Revoke a token */
        delete: operations["revoke_token"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/validate": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Check a pipeline without running it */
        post: operations["validate"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/aliases": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Find the files under the data root that the step's paths reach by more than one name */
        get: operations["list_aliases"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/cache": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Look for an earlier result, now that the step's files are hashed */
        get: operations["look_up_cache"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/checkpoint": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Find the newest checkpoint of the same work */
        get: operations["get_checkpoint"];
        /** Point at a stored checkpoint */
        put: operations["save_checkpoint"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/file": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download one of the files that a path matches */
        get: operations["read_data_file"];
        /** Replace the file under the data root that the step writes */
        put: operations["write_data_file"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/files": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the files under the data root that one of the step's paths matches */
        get: operations["list_data_files"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/gang": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /**
         * Say where this rank listens, and learn where the others do
         * @description Waits up to a second for them all.
         */
        put: operations["announce"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v1/work/objects/{digest}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download one of the attempt's inputs, or its checkpoint */
        get: operations["fetch_object"];
        /** Upload an object that the attempt made */
        put: operations["push_object"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/healthz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether the process is alive */
        get: operations["healthz"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Counts and queue sizes, for Prometheus */
        get: operations["metrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/readyz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Whether the server can write to the primary database, and dispatch work */
        get: operations["readyz"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @description A table or a model in the store. */
        Artifact: {
            /** @description The root object: a table's manifest, or a model. */
            digest: components["schemas"]["Digest"];
            kind: components["schemas"]["ArtifactKind"];
            /**
             * @description Every other object that the root refers to, at any depth. The cache and retention rely on
             *     it.
             */
            parts?: components["schemas"]["Digest"][];
            /**
             * @description It is a model that runs code when loaded, so a step that takes it waits for an executor with
             *     `--allow-exec`. A worker goes by the model itself, and not by this.
             */
            runs_code?: boolean;
        };
        /** @enum {string} */
        ArtifactKind: "table" | "model";
        Assignment: {
            attempt: components["schemas"]["AttemptId"];
            files?: components["schemas"]["Files"] | null;
            /** @description The cache key needs a fingerprint of those files. */
            fingerprinted: boolean;
            gang?: components["schemas"]["Membership"] | null;
            invocation: components["schemas"]["Invocation"];
            /** @description The task's position among those of its step. */
            item?: number;
            /** @description The paths and globs that the options name as input. */
            reads: string[];
            resources: components["schemas"]["Resources"];
            /** @description There may be a checkpoint to go on from. */
            resumable: boolean;
            run: components["schemas"]["RunId"];
            /** @description Paths and globs that other steps read, and that this one must not write into. */
            spared?: string[];
            /** Format: int64 */
            stall_timeout_ms?: number | null;
            step: string;
            /** Format: int64 */
            timeout_ms?: number | null;
            /** @description The span that the attempt goes under. */
            traceparent?: string | null;
        };
        Attempt: {
            executor: string;
            failure?: components["schemas"]["Failure"] | null;
            /** Format: date-time */
            finished_at?: string | null;
            item: number;
            /**
             * Format: int32
             * @description Counted from 1 for each task.
             */
            number: number;
            progress?: components["schemas"]["Progress"] | null;
            /**
             * Format: int32
             * @description For a step with `workers`, whose attempts are listed once for each rank.
             */
            rank?: number | null;
            /** Format: date-time */
            started_at: string;
            state: components["schemas"]["StepState"];
            step: string;
            usage?: components["schemas"]["Usage"] | null;
        };
        /**
         * Format: uuid
         * @description One attempt at a task. It is also the worker's credential, so only its executor is ever told
         *     it.
         */
        AttemptId: string;
        Backfill: {
            /**
             * Format: date-time
             * @description Ticks from this instant on…
             */
            from: string;
            /**
             * Format: date-time
             * @description …up to and including this one.
             */
            to: string;
        };
        Backfilled: {
            /** @description Ticks that already had a run. */
            existing: number;
            /** @description Oldest tick first. */
            runs: components["schemas"]["RunId"][];
        };
        BestTrial: {
            /** @description Its task; of several seeds, the first's. */
            item: number;
            /** @description What the search gave it. */
            options: Record<string, unknown>;
            /** Format: double */
            score: number;
        };
        Bin: {
            from: unknown;
            /** Format: int64 */
            rows: number;
            /** @description Included, unless the next bin starts with it. */
            to: unknown;
        };
        /**
         * Format: binary
         * @description Any bytes, in the OpenAPI document.
         */
        Binary: string;
        /** @description A rule that a table did not keep. */
        BrokenRule: {
            /** @description The names of the columns of `sample`. */
            columns: string[];
            /**
             * Format: int64
             * @description How many rows broke it.
             */
            rows: number;
            /** @description The rule, in words. */
            rule: string;
            /** @description Some of the rows that broke it. A rule about the whole table has none. */
            sample: unknown[][];
        };
        CacheLookup: {
            output?: components["schemas"]["Output"] | null;
        };
        /**
         * @description Which of the ticks that passed while no server was up still fire.
         * @enum {string}
         */
        Catchup: "none" | "latest" | "all";
        CheckpointLookup: {
            checkpoint?: components["schemas"]["CheckpointPointer"] | null;
        };
        CheckpointPointer: {
            object: components["schemas"]["Digest"];
            /** Format: int64 */
            round: number;
        };
        /** @description The objects that one other database's claim has kept. */
        Claimed: {
            /** Format: int64 */
            bytes: number;
            /** @description Whose claim it is, in words. */
            holder: string;
            id: string;
            /** Format: int64 */
            objects: number;
            /**
             * Format: date-time
             * @description It covers what its database named then, and all that is newer.
             */
            since?: string | null;
        };
        /** @description The files, interpreter and packages behind the result of a step that runs Python. */
        CodeUsed: {
            /** @description The content of each path from the pipeline's folder. Null where an import looked in vain. */
            files: {
                [key: string]: string | null;
            };
            installed: components["schemas"]["Installed"];
        };
        /** @description How long things are to be kept, where that differs from the server's own settings. */
        Collect: {
            /**
             * Format: int32
             * @description Tables and models of ended runs, and cache entries and checkpoints since their last use.
             * @default null
             */
            artifacts_seconds?: number | null;
            /**
             * @description Count, but remove nothing.
             * @default false
             */
            dry_run?: boolean;
            /**
             * Format: int32
             * @description An object that nothing names yet may be an upload whose run is about to be submitted, so it is kept this long.
             * @default null
             */
            grace_seconds?: number | null;
            /**
             * Format: int32
             * @description The logs of ended runs.
             * @default null
             */
            logs_seconds?: number | null;
            /**
             * Format: int32
             * @description Ended runs.
             * @default null
             */
            runs_seconds?: number | null;
        };
        /** @description What retention removed, or would remove. */
        Collected: {
            /**
             * Format: int64
             * @default 0
             */
            bytes?: number;
            /**
             * Format: int64
             * @default 0
             */
            cache_entries?: number;
            /**
             * @description What stays only because other databases use the store.
             * @default []
             */
            claimed?: components["schemas"]["Claimed"][];
            /**
             * Format: int64
             * @default 0
             */
            log_lines?: number;
            /**
             * Format: int64
             * @default 0
             */
            objects?: number;
            /**
             * Format: int64
             * @default 0
             */
            runs?: number;
        };
        /** @description A model and a gate's baseline, measured on the rows that neither has seen. */
        Comparison: {
            /** @description `NAME@VERSION`. */
            baseline: string;
            /** @description The paired test of each metric of `evaluate` that is defined for both models. */
            differences?: {
                [key: string]: components["schemas"]["Difference"];
            };
            /**
             * Format: int64
             * @description How many more rows were left out, because one of the models had seen them.
             */
            left_out: number;
            /** @description Why the two could not be compared. */
            obstacle?: string | null;
            own: {
                [key: string]: number | null;
            };
            /** Format: int64 */
            rows: number;
            theirs: {
                [key: string]: number | null;
            };
            /** @description The baseline has no record of its rows, so its metrics may flatter it. */
            unchecked: boolean;
        };
        CreatedToken: {
            /** @description Shown this once: only its hash is stored. */
            token: string;
        };
        /** @description Something wrong with a pipeline file, and where. */
        Diagnostic: {
            /**
             * Format: int32
             * @description In characters, from 1.
             */
            column: number;
            /** @description What to do about it. */
            help?: string | null;
            /**
             * Format: int32
             * @description How many characters to underline.
             */
            length: number;
            /**
             * Format: int32
             * @description From 1.
             */
            line: number;
            message: string;
            severity: components["schemas"]["Severity"];
        };
        /** @description How one metric of a model differs from its baseline's, on the same rows. */
        Difference: {
            /** @description The low and the high end of its 95% interval. It is null if there are too few rows. */
            interval?: number[] | null;
            /**
             * Format: double
             * @description The model's value less the baseline's.
             */
            value: number;
            verdict: components["schemas"]["Finding"];
        };
        /** @description The BLAKE3 hash that names a sequence of bytes. Written as 64 lower-case hex digits. */
        Digest: string;
        Distribution: {
            lengths?: components["schemas"]["Histogram"] | null;
            levels?: components["schemas"]["Levels"] | null;
            name: string;
            /**
             * Format: int64
             * @description Values that are `-inf`. They are left out of `values`.
             */
            negative_infinities: number;
            /**
             * Format: int64
             * @description In the whole table. A NaN is stored as a null.
             */
            nulls: number;
            /**
             * Format: int64
             * @description Values that are `inf`. They are left out of `values`.
             */
            positive_infinities: number;
            /**
             * Format: int64
             * @description Set if the figures below come from a sample of this many rows, spread evenly over the table.
             */
            sampled_rows?: number | null;
            values?: components["schemas"]["Histogram"] | null;
        };
        Distributions: {
            columns: components["schemas"]["Distribution"][];
            /**
             * Format: int64
             * @description In the whole table.
             */
            rows: number;
        };
        /** @description How a submitter made a stored table of its rows. */
        EarlierReading: {
            /** @description For the step's log. */
            notes: string[];
            /** @description The step refuses the table unless these are its own. */
            options: Record<string, unknown>;
            /** @description The table's other objects. */
            parts: components["schemas"]["Digest"][];
            warnings: string[];
        };
        /** @description Something that happened in a run. A run's events are numbered from 1, without gaps. */
        Event: {
            /** Format: date-time */
            at: string;
            /**
             * Format: int32
             * @description Counted from 1 for each task.
             */
            attempt?: number | null;
            /** Format: int64 */
            id: number;
            /** @description The task's position in its step. */
            item?: number | null;
            kind: components["schemas"]["EventKind"];
            /** @description The executor's name for a start, and the cause for a failure or a skip. */
            message?: string | null;
            /** @description How the run, step or attempt ended. */
            state?: string | null;
            step?: string | null;
        };
        /** @enum {string} */
        EventKind: "run_submitted" | "run_cancelling" | "run_retried" | "run_ended" | "step_ended" | "attempt_started" | "attempt_preempted" | "attempt_ended";
        /**
         * Format: uuid
         * @description One executor process, and so one lease.
         */
        ExecutorId: string;
        /** @description What an executor says of itself. */
        ExecutorSpec: {
            allow_exec?: boolean;
            capacity: components["schemas"]["Resources"];
            /** @description It was launched for one task, and takes no other. */
            dedicated?: boolean;
            labels?: {
                [key: string]: string;
            };
            /** @description For people: by default the host's name and the process id. */
            name: string;
            /** @description It belongs to a local command, and takes only the runs that it owns. */
            private?: boolean;
            /** @description It takes only steps that tolerate every one of these. */
            taints?: string[];
        };
        /** @description An executor with a live lease, as people see it. */
        ExecutorStatus: components["schemas"]["ExecutorSpec"] & {
            /** @description An operator has said to give it no more work. */
            cordoned: boolean;
            /** @description It is shutting down. */
            draining: boolean;
            /** Format: date-time */
            heartbeat_at: string;
            id: components["schemas"]["ExecutorId"];
            /** Format: date-time */
            joined_at: string;
            work: components["schemas"]["HeldTask"][];
        };
        /**
         * @description Why an attempt ended without a result. The kind decides what happens next; the message is for
         *     people.
         */
        Failure: {
            /** @description The rules that a table broke, when an `expect` step refused it. */
            broken_rules?: components["schemas"]["BrokenRule"][];
            /** @description Longer evidence, such as a backtrace or a stack dump. */
            detail?: string | null;
            /** Format: int32 */
            exit_status?: number | null;
            kind: components["schemas"]["FailureKind"];
            message: string;
            object?: components["schemas"]["Digest"] | null;
            /**
             * Format: int32
             * @description The rank of a gang that failed, or that was lost.
             */
            rank?: number | null;
            /** Format: int32 */
            signal?: number | null;
        };
        /** @enum {string} */
        FailureKind: "bad_input" | "error" | "crash" | "timeout" | "stall" | "out_of_memory" | "corrupt" | "executor_lost" | "rank_lost" | "rejected" | "cancelled";
        /** @description A failure with what is needed to act on it. */
        FailureReport: components["schemas"]["Failure"] & {
            /** @description The name of the executor, unless the server did the step. */
            executor?: string | null;
            first_cause?: components["schemas"]["Failure"] | null;
            log_tail: string[];
        };
        /** @description Where the paths in a run's options lead. */
        Files: {
            /** @description Anywhere on the machine of the command that owns the run. Relative paths start at `base`. */
            local: {
                base: string;
            };
        } | {
            /** @description To what the submitter uploaded, and otherwise under the server's data root. */
            server: {
                /** @description What `write` makes goes to the store, for the submitter to fetch. */
                download: boolean;
                /** @description By the path or glob as the pipeline gives it. */
                uploads: {
                    [key: string]: components["schemas"]["Upload"][];
                };
            };
        };
        /**
         * @description A model is better or worse than its baseline only if the whole interval says so.
         * @enum {string}
         */
        Finding: "better" | "worse" | "within_noise";
        /** @description One fold of a cross-validation, as measured by the model that was trained without it. */
        Fold: {
            metrics: {
                [key: string]: number | null;
            };
            /**
             * Format: int64
             * @description How many rounds early stopping kept.
             */
            rounds?: number | null;
            /** Format: int64 */
            rows: number;
        };
        /** @description What a run would do if it were submitted now. */
        Forecast: {
            pipeline: string;
            steps: components["schemas"]["StepForecast"][];
        };
        /** @enum {string} */
        Foreseen: "cached" | "run" | "skip";
        /** @description One server-sent event, for the OpenAPI document. */
        Frame: {
            /** @description An `Event`. */
            data: string;
            /** @description The event's number. */
            id: string;
        };
        /** @description Rows that a submitter has put in the store, to stand in for what a step would read. */
        GivenTable: {
            /** @description A Parquet or Arrow file, or with `read` the root of a stored table. */
            digest: components["schemas"]["Digest"];
            read?: components["schemas"]["EarlierReading"] | null;
        };
        /** @description A step's `allow`. The executor has already refused whatever its operator does not permit. */
        Grants: {
            /**
             * @description `host` or `host:port`.
             * @default []
             */
            http?: string[];
            /**
             * @description Folders, as the pipeline names them; see [`Context::resolve`].
             * @default []
             */
            read?: string[];
            /**
             * @description Names; see [`Context::secret`].
             * @default []
             */
            secrets?: string[];
        };
        GraphNode: {
            name: string;
            needs: string[];
            uses: string;
        };
        HeldTask: {
            item: number;
            /**
             * Format: int32
             * @description For a step with `workers`.
             */
            rank?: number | null;
            run: components["schemas"]["RunId"];
            step: string;
        };
        /** @description Its figures are numbers, or for times, RFC 3339 text. */
        Histogram: {
            /** @description Of one width, from `min` up. The last may be narrower. */
            bins: components["schemas"]["Bin"][];
            max: unknown;
            mean: unknown;
            min: unknown;
        };
        Identity: {
            name: string;
            role: components["schemas"]["Role"];
            /** @description The server's version. */
            version: string;
        };
        Implementation: {
            /** @description Native or an embedded plugin, by its name in `uses`. */
            builtin: string;
        } | {
            /** @description A WebAssembly file in the store. */
            plugin: components["schemas"]["Digest"];
        };
        /** @description What arrives at one port. */
        Input: {
            one: components["schemas"]["Output"];
        } | {
            /** @description The tasks of a sweep that succeeded, in order, at a port that takes a list. */
            many: components["schemas"]["InputItem"][];
        };
        InputItem: {
            /** @description The swept options that made this item. */
            options: Record<string, unknown>;
            output: components["schemas"]["Output"];
        };
        /** @description An interpreter, and some of its packages. */
        Installed: {
            /** @description The release behind each top-level module. Null if no package has it. */
            packages: {
                [key: string]: string | null;
            };
            /** @description Such as `cpython 3.13.1`. */
            python: string;
        };
        /** @description One task's work: what to run, with which options, on which inputs. */
        Invocation: {
            grants?: components["schemas"]["Grants"];
            implementation: components["schemas"]["Implementation"];
            /** @description By port name. */
            inputs?: {
                [key: string]: components["schemas"]["Input"];
            };
            options: Record<string, unknown>;
            /** @description The engine knew that the step runs a command, and chose an executor that allows it. */
            runs_command?: boolean;
            /** @description That command is Python, in a fork of the worker's warm interpreter. */
            runs_python?: boolean;
        };
        /** @description Asks for a lease. The executor picks its id, so that the request is safe to repeat. */
        Join: {
            id: components["schemas"]["ExecutorId"];
            spec: components["schemas"]["ExecutorSpec"];
        };
        Lease: {
            /** @description An executor that can open this store does so; others go through the server. */
            store: components["schemas"]["StoreId"];
            /**
             * Format: int64
             * @description The lease may be revoked this long after the last heartbeat.
             */
            term_ms: number;
        };
        /** @enum {string} */
        Level: "debug" | "info" | "warn" | "error";
        LevelCount: {
            /** Format: int64 */
            count: number;
            /** @description Cut after 200 characters. */
            level: string;
        };
        Levels: {
            /** @description At most 10, the commonest first. */
            commonest: components["schemas"]["LevelCount"][];
            /** Format: int64 */
            distinct: number;
            /**
             * Format: int64
             * @description The sum of the counts of all levels, also those that are not listed.
             */
            total: number;
        };
        /** @description Where a version came from. It is a copy, so it outlives the run. */
        Lineage: {
            params: Record<string, unknown>;
            pipeline: string;
            run: components["schemas"]["RunId"];
            /** @description The tasks that led to the model, earliest first. Of a sweep, only the trial that was chosen. */
            steps: components["schemas"]["LineageStep"][];
        };
        LineageStep: {
            digest?: components["schemas"]["Digest"] | null;
            name: string;
            options: Record<string, unknown>;
            plugin?: components["schemas"]["Digest"] | null;
            uses: string;
            /** @description The version of a built-in; for one that is a plugin, it covers the plugin's bytes. */
            version?: string | null;
        };
        /** @description New log lines and progress of one attempt. */
        LogBatch: {
            attempt: components["schemas"]["AttemptId"];
            lines: components["schemas"]["NewLogLine"][];
            /**
             * Format: int32
             * @description Rises with each of the attempt's batches, from 1, so that one sent twice is stored once.
             */
            number: number;
            pace?: components["schemas"]["Pace"] | null;
            /** @description The attempt's profile so far, as folded stacks. */
            profile?: string | null;
            progress?: components["schemas"]["Progress"] | null;
            /** @description The answer to a request for its stacks. */
            stacks?: string | null;
        };
        LogLine: {
            /**
             * Format: date-time
             * @description When the server received it.
             */
            at: string;
            /** Format: int32 */
            attempt: number;
            /**
             * Format: int64
             * @description Its position in the run's log, from 1.
             */
            id: number;
            item: number;
            level: components["schemas"]["Level"];
            /**
             * Format: int32
             * @description For a step with `workers`.
             */
            rank?: number | null;
            step: string;
            text: string;
        };
        Logs: {
            /** @description The run has ended and no matching line follows these. */
            done: boolean;
            /** @description Oldest first. */
            lines: components["schemas"]["LogLine"][];
            /**
             * Format: int64
             * @description Pass it as `after` to go on.
             */
            next: number;
        };
        /** @description The features that a `python` step added or changed. */
        MadeFeatures: {
            /** @description The first 100. */
            columns: string[];
            /** @description How many there are in all. */
            count: number;
            /** @description `FILE.py:NAME`. */
            function: string;
            /** @description The function was given the label, that of held-out rows too. */
            saw_label: boolean;
            step: string;
            /** @description The step has `uses_label`, so its features were not checked for a leak. */
            uses_label: boolean;
        };
        /** @description The rows that a model's metrics were taken on, and how it scored them. */
        Measurement: {
            /**
             * @description The metrics are those of an earlier model, which `refit` has since trained on all rows. They
             *     pass no gate.
             */
            before_refit?: boolean;
            /** @description The rows chose the model, by early stopping or `pick_best`, so the metrics pass no gate. */
            chose: boolean;
            /**
             * Format: int64
             * @description If some rows share an id or a group: how many independent clusters the intervals rest on.
             */
            clusters?: number | null;
            /** @description By metric, its standard deviation among the `folds`. */
            fold_spread?: {
                [key: string]: number | null;
            };
            /** @description The metrics are means over these folds. */
            folds?: components["schemas"]["Fold"][];
            /** @description The Python functions that made features of the model. It cannot replay them. */
            functions?: components["schemas"]["MadeFeatures"][];
            /** @description The model is that of a search's trial, which was stopped when it could no longer catch up. */
            gave_up?: boolean;
            /** @description By metric, the low and the high end of its 95% interval. */
            intervals?: {
                [key: string]: number[];
            };
            /**
             * Format: int64
             * @description How many more rows were left out, because the model learnt from them or was chosen on them.
             */
            left_out: number;
            /** @description Where the rows came from: `train`, `valid`, `test`, `all` or `out_of_fold`. */
            part: string;
            /** @description The class whose probability a binary model gives. */
            positive?: string | null;
            /** Format: int64 */
            rows: number;
            /** @description The metrics are means over so many seeds of the split. `rows` are those of the first. */
            seeds?: number | null;
            /** @description The metrics of parts of the rows, by the columns in `slices`. */
            slices?: components["schemas"]["Slice"][];
            /**
             * Format: double
             * @description The probability above which a binary model predicts that class.
             */
            threshold?: number | null;
            /** @description How this step chose the threshold, such as `for the highest f1 on 300 validation rows`. */
            threshold_chosen?: string | null;
            /**
             * @description The model has no record of its rows and may have learnt from these, so the metrics pass no
             *     gate.
             */
            unchecked: boolean;
        };
        /** @description What a worker is told of its gang. */
        Membership: {
            /**
             * Format: int32
             * @description Among the ranks on the same executor.
             */
            local_rank: number;
            /** Format: int32 */
            local_size: number;
            /** Format: int32 */
            rank: number;
            /** @description Ranks prove to each other that they know it. Each attempt at the task has another. */
            secret: components["schemas"]["Digest"];
            /** Format: int32 */
            size: number;
        };
        Model: {
            aliases: {
                [key: string]: number;
            };
            /** Format: int32 */
            latest: number;
            name: string;
            /** Format: date-time */
            updated_at: string;
        };
        /** @enum {string} */
        ModelKind: "auto" | "gbdt" | "linear" | "plugin" | "imported" | "estimator";
        /** @description Finding this out runs none of the model's code. */
        ModelSummary: {
            /** @description The kind for people, such as "imported from LightGBM (binary)". */
            description: string;
            kind: components["schemas"]["ModelKind"];
            /** @description Loading it runs code outside the sandbox, so it takes the user's or the operator's leave. */
            runs_code: boolean;
            /** @description For an estimator, the versions that it was made with, by package and for `python` itself. */
            versions: {
                [key: string]: string;
            };
        };
        ModelVersion: {
            aliases: string[];
            comparison?: components["schemas"]["Comparison"] | null;
            /** Format: date-time */
            created_at: string;
            digest: components["schemas"]["Digest"];
            lineage: components["schemas"]["Lineage"];
            measured?: components["schemas"]["Measurement"] | null;
            metrics: {
                [key: string]: number | null;
            };
            name: string;
            /** @description The other stored objects that the model needs. */
            parts: components["schemas"]["Digest"][];
            /** Format: int32 */
            version: number;
        };
        NewLogLine: {
            level: components["schemas"]["Level"];
            text: string;
        };
        NewToken: {
            name: string;
            role: components["schemas"]["Role"];
        };
        Orders: {
            /** @description Each is to yield: save a checkpoint if it can, and hand its task back. */
            preempt?: components["schemas"]["AttemptId"][];
            start: components["schemas"]["Assignment"][];
            /** @description Each needs a report, even if the executor never heard of it. */
            stop: components["schemas"]["AttemptId"][];
            /** Format: int64 */
            version: number;
        };
        Outcome: {
            succeeded: {
                /** @description The worker found the output in the cache. */
                cached: boolean;
                fingerprint?: components["schemas"]["Digest"] | null;
                output: components["schemas"]["Output"];
            };
        } | {
            failed: components["schemas"]["Failure"];
        } | "returned";
        /**
         * @description What a step produces: at most one table or model, plus JSON and metrics.
         *
         *     It is stored, cached and shared between runs, so it holds no times, run ids or step names.
         */
        Output: {
            artifact?: components["schemas"]["Artifact"] | null;
            /**
             * @description The parameters that the step's files of SQL name, as they write them. By these a retry knows
             *     whether new values concern the step.
             */
            bound?: string[];
            code?: components["schemas"]["CodeUsed"] | null;
            comparison?: components["schemas"]["Comparison"] | null;
            file?: components["schemas"]["Digest"] | null;
            /** @description Small JSON that conditions and sweeps can use: at most [`Output::MAX_JSON_BYTES`]. */
            json?: unknown;
            long_json?: components["schemas"]["Digest"] | null;
            measured?: components["schemas"]["Measurement"] | null;
            metrics?: {
                [key: string]: number | null;
            };
            /** @description What the step chose for the user, a sentence each. */
            notes?: string[];
            /** @description The metrics were taken on rows that the model was trained on, so they never pass a gate. */
            on_training_rows?: boolean;
            out_of_fold?: components["schemas"]["Artifact"] | null;
            report?: components["schemas"]["Digest"] | null;
            /** @description Shown with the result, also when it comes from the cache. */
            warnings?: string[];
        };
        /**
         * @description What a tick does while the schedule's last run is still going.
         * @enum {string}
         */
        Overlap: "skip" | "queue" | "allow";
        /** @description How one rank of a gang is getting on. */
        Pace: {
            /**
             * Format: int64
             * @description The rounds or batches that it has done.
             */
            clock?: number | null;
            /**
             * Format: int32
             * @description The rank that it has been waiting for, for more than a moment.
             */
            waiting_for?: number | null;
        };
        Page_Attempt: {
            items: {
                executor: string;
                failure?: components["schemas"]["Failure"] | null;
                /** Format: date-time */
                finished_at?: string | null;
                item: number;
                /**
                 * Format: int32
                 * @description Counted from 1 for each task.
                 */
                number: number;
                progress?: components["schemas"]["Progress"] | null;
                /**
                 * Format: int32
                 * @description For a step with `workers`, whose attempts are listed once for each rank.
                 */
                rank?: number | null;
                /** Format: date-time */
                started_at: string;
                state: components["schemas"]["StepState"];
                step: string;
                usage?: components["schemas"]["Usage"] | null;
            }[];
            /** @description Pass it as `cursor` for the next page. Null on the last. */
            next?: string | null;
        };
        Page_RunSummary: {
            items: {
                /** Format: date-time */
                created_at: string;
                /** @description Why it failed or was rejected. */
                error?: string | null;
                /** Format: date-time */
                finished_at?: string | null;
                id: components["schemas"]["RunId"];
                pipeline: string;
                retry_of?: components["schemas"]["RunId"] | null;
                /**
                 * Format: date-time
                 * @description The tick that a schedule or a backfill started it for.
                 */
                scheduled_for?: string | null;
                /**
                 * Format: double
                 * @description From its submission to its end, or to now.
                 */
                seconds: number;
                state: components["schemas"]["RunState"];
                /** @description A token's name, `local` or `schedule`. */
                submitted_by: string;
            }[];
            /** @description Pass it as `cursor` for the next page. Null on the last. */
            next?: string | null;
        };
        Page_Task: {
            items: (components["schemas"]["TaskStatus"] & {
                item: number;
                /** @description The swept options that set it apart. */
                options: Record<string, unknown>;
                step: string;
            })[];
            /** @description Pass it as `cursor` for the next page. Null on the last. */
            next?: string | null;
        };
        /** @description The newest revision of a saved pipeline. */
        Pipeline: {
            /** @description Whether its runs keep what `write` makes in the store. */
            download: boolean;
            /** @description Why the last tick started no run, if it did not. */
            last_skip?: string | null;
            name: string;
            /** @description The next five ticks. */
            next: string[];
            /** @description Whether its runs ignore the cache. */
            no_cache: boolean;
            /** @description The parameters saved with it. */
            params: Record<string, unknown>;
            paused: boolean;
            /** @description The plugins that were pinned when it was saved, by their `uses`. */
            plugins: {
                [key: string]: components["schemas"]["Digest"];
            };
            /** Format: int32 */
            revision: number;
            schedule?: components["schemas"]["Schedule"] | null;
            source: string;
            /** Format: date-time */
            updated_at: string;
        };
        PipelineOutline: {
            /** @description Each parameter's default. */
            defaults: Record<string, unknown>;
            /**
             * @description The paths and globs that it reads, which are the keys of `uploads`. So is `<Python code>`, if it names
             *     a function.
             */
            inputs: string[];
            outputs: string[];
            /** @description Paths, which are the keys of `plugins`, and pushed plugins as `name@version`. */
            plugins: string[];
            /** @description The defaults that are numbers, as the file writes them and a path gets them: `1.10`. */
            spellings: {
                [key: string]: string;
            };
        };
        /** @description A pipeline file's text, or the pipeline as a JSON object. */
        PipelineSource: string | Record<string, unknown>;
        /** @description A pushed plugin. Its name and version are those that it gives itself. */
        Plugin: {
            /** Format: date-time */
            created_at: string;
            digest: components["schemas"]["Digest"];
            kind: Record<string, unknown>;
            name: string;
            version: string;
        };
        /** @description A named limit on the tasks that run at once, across all runs. */
        Pool: {
            /**
             * Format: int32
             * @description Null if nobody has set it, and then its tasks run one at a time.
             */
            limit?: number | null;
            name: string;
            queued: number;
            running: number;
        };
        PoolLimit: {
            /**
             * Format: int32
             * @description At 0 the pool's tasks all wait.
             */
            limit: number;
        };
        PredictRequest: {
            /** @description Raw rows, by column name. */
            rows: Record<string, unknown>[];
        };
        Predictions: {
            /** @description The version that scored, as `NAME@VERSION`. */
            model: string;
            predictions: Record<string, unknown>[];
            warnings: string[];
        };
        PreviewColumn: {
            name: string;
            /** Format: int64 */
            nulls: number;
            role?: string | null;
            type: string;
        };
        /** @description The body of every error, as RFC 9457 lays it out. */
        Problem: {
            detail: string;
            /** @description Everything that is wrong with a pipeline file. */
            diagnostics?: components["schemas"]["Diagnostic"][];
            /** Format: int32 */
            status: number;
            title: string;
            /** @description `about:blank`: the status says what kind of problem it is. */
            type: string;
        };
        Progress: {
            /** Format: int64 */
            done: number;
            /** @description A word or two: "fitting", "training". */
            phase: string;
            /** Format: int64 */
            total?: number | null;
        };
        Promotion: {
            /** Format: int32 */
            version: number;
        };
        PushPlugin: {
            /** @description An uploaded WebAssembly file. */
            digest: components["schemas"]["Digest"];
        };
        QueryColumn: {
            name: string;
            type: string;
        };
        QueryExport: {
            /** @description One `select`, whose rows are all saved. */
            query: string;
        };
        QueryRequest: {
            /** @description Cut long cells, and give a whole number beyond 2^53 as text, as a table's preview does. */
            for_display?: boolean;
            /**
             * Format: int32
             * @description The most rows to give. The default is 100.
             */
            limit?: number | null;
            /** @description One `select`. A step's table has the step's name, and that of a sweep's task is `"name[2]"`. */
            query: string;
        };
        QueryResult: {
            columns: components["schemas"]["QueryColumn"][];
            /**
             * @description A time is RFC 3339 text, an infinity is `"inf"` or `"-inf"`, and a vector is an object from
             *     index to value.
             */
            rows: unknown[][];
            /** @description There are more rows than these. */
            truncated: boolean;
        };
        RankAddress: {
            /** @description Where the rank listens for the others: `IP:PORT`. */
            address: string;
        };
        RankStatus: {
            /**
             * Format: int64
             * @description The rounds or batches that it has done.
             */
            clock?: number | null;
            /** @description It has done its share, failed or been stopped. */
            ended: boolean;
            executor: string;
            progress?: components["schemas"]["Progress"] | null;
            /** Format: int32 */
            rank: number;
            /**
             * Format: int32
             * @description The rank that it has been waiting for, for more than a moment.
             */
            waiting_for?: number | null;
        };
        Registration: {
            /** @description An alias, such as `production`, to point at the version. */
            alias?: string | null;
            /** @description The model's name in the registry. */
            name: string;
        };
        /** @description Removals are made first. */
        Relabel: {
            /** @default [] */
            remove?: string[];
            /** @default {} */
            set?: {
                [key: string]: string;
            };
        };
        /** @description How an attempt ended. */
        Report: {
            attempt: components["schemas"]["AttemptId"];
            /** @description The last log lines of an attempt that failed. */
            log_tail?: string[];
            outcome: components["schemas"]["Outcome"];
            usage?: components["schemas"]["Usage"] | null;
        };
        /** @description What a step reserves, or what an executor has. */
        Resources: {
            /**
             * Format: int32
             * @description A step without it reserves one and may use all of its executor's threads.
             */
            cpu?: number | null;
            /**
             * Format: int64
             * @description In bytes. For a step it is also a limit.
             */
            memory?: number | null;
            /** @description Countable resources, such as `gpu`. */
            other?: {
                [key: string]: number;
            };
        };
        Retry: {
            /**
             * @description Run this step and all that follows it again, whatever the cache holds.
             * @default null
             */
            from?: string | null;
            /** @description Parameters to change. */
            params?: Record<string, unknown>;
            /**
             * @description Files that the changed parameters name.
             * @default {}
             */
            uploads?: {
                [key: string]: components["schemas"]["Upload"][];
            };
        };
        /** @enum {string} */
        Role: "viewer" | "operator" | "executor" | "admin";
        RollCall: {
            /** @description By rank. Null for one that has not announced itself. */
            addresses: (string | null)[];
        };
        Run: components["schemas"]["RunSummary"] & {
            /** @description The run is being stopped, and ends once its executors have confirmed that. */
            cancelling: boolean;
            /** @description The chain of steps that decided how long the run took, first to last. */
            critical_path: string[];
            /**
             * Format: int64
             * @description The id of the newest event that this view reflects.
             */
            last_event: number;
            params: Record<string, unknown>;
            /** @description Each step comes after those it needs. */
            steps: {
                [key: string]: components["schemas"]["Step"];
            };
        };
        /** Format: uuid */
        RunId: string;
        RunSource: {
            /** @description For a local run, the folder where its relative paths start. */
            base?: string | null;
            /** @description Whether it was submitted with `download`. */
            download: boolean;
            /** @description The parameters that the submitter gave. */
            params: Record<string, unknown>;
            /**
             * Format: date-time
             * @description Its `$scheduled_for`, which a retry keeps.
             */
            scheduled_for?: string | null;
            source: string;
        };
        /** @enum {string} */
        RunState: "queued" | "running" | "succeeded" | "failed" | "rejected" | "cancelled";
        RunSummary: {
            /** Format: date-time */
            created_at: string;
            /** @description Why it failed or was rejected. */
            error?: string | null;
            /** Format: date-time */
            finished_at?: string | null;
            id: components["schemas"]["RunId"];
            pipeline: string;
            retry_of?: components["schemas"]["RunId"] | null;
            /**
             * Format: date-time
             * @description The tick that a schedule or a backfill started it for.
             */
            scheduled_for?: string | null;
            /**
             * Format: double
             * @description From its submission to its end, or to now.
             */
            seconds: number;
            state: components["schemas"]["RunState"];
            /** @description A token's name, `local` or `schedule`. */
            submitted_by: string;
        };
        RunUploads: {
            /** @description Every plugin that is not built in, by its `uses`. */
            plugins: {
                [key: string]: components["schemas"]["Digest"];
            };
            /** @description By the path or glob that the pipeline names. */
            uploads: {
                [key: string]: components["schemas"]["Upload"][];
            };
        };
        Schedule: {
            catchup?: components["schemas"]["Catchup"];
            /** @description Five fields, or a name such as `@daily`. */
            cron: string;
            overlap?: components["schemas"]["Overlap"];
            /** @description An IANA name, such as `Europe/Paris`. */
            timezone?: string;
        };
        /** @description What a step's `search` has found so far. */
        SearchStatus: {
            best?: components["schemas"]["BestTrial"] | null;
            /** @description Whether higher is better. */
            maximize: boolean;
            metric: string;
            /**
             * @description Each trial's metric, or null if it has none. After a sweep of a split's seeds it is their
             *     mean, and after any other sweep the best.
             */
            scores: (number | null)[];
            /** @description How many tasks were stopped when they could no longer catch up. */
            stopped_early: number;
        };
        Session: {
            /** @description The caller may retry runs that `millrace run` made. */
            adopts_local_runs: boolean;
            identity?: components["schemas"]["Identity"] | null;
            /** @description False for a server that asks for no token. */
            needs_token: boolean;
        };
        /** @enum {string} */
        Severity: "error" | "warning";
        SignIn: {
            token: string;
        };
        /** @description The measured rows that have one value in a column, or one band of values. */
        Slice: {
            column: string;
            /** @description By metric, the low and the high end of its 95% interval. */
            intervals: {
                [key: string]: number[];
            };
            metrics: {
                [key: string]: number | null;
            };
            /** Format: int64 */
            rows: number;
            /** @description The value or the band. It is null for the rows in which the column is null. */
            value?: string | null;
        };
        SplitRows: {
            /** Format: int64 */
            test: number;
            /** Format: int64 */
            train: number;
            /** Format: int64 */
            valid: number;
        };
        SqlPiece: {
            /** @description The path, if the option names a file. */
            file?: string | null;
            /** @description Its key, if the option is a map: the name of a derived column. */
            key?: string | null;
            /** @description The option that holds it, such as `query` or `columns`. */
            option: string;
            /** @description As it was written. That of a file is known once the step has succeeded. */
            text?: string | null;
        };
        /** @description Where one running attempt is. */
        StackDump: {
            /**
             * Format: int32
             * @description Counted from 1 for each task.
             */
            attempt: number;
            executor: string;
            item: number;
            progress?: components["schemas"]["Progress"] | null;
            /**
             * Format: int32
             * @description For a step with `workers`.
             */
            rank?: number | null;
            /**
             * @description Each busy thread's frames, the innermost first; for `exec`, its processes. Null if the executor did not
             *     answer in time.
             */
            stacks?: string | null;
        };
        StartPipeline: {
            /** @default false */
            no_cache?: boolean;
            params?: Record<string, unknown>;
        };
        Step: components["schemas"]["TaskStatus"] & {
            /** @description Files that `write` left in the store for the submitter, by the path that the pipeline gave. */
            files?: {
                [key: string]: components["schemas"]["Digest"];
            };
            /** @description The project's Python code that it calls, as `FILE.py:NAME`. */
            function?: string | null;
            needs: string[];
            search?: components["schemas"]["SearchStatus"] | null;
            sweep?: components["schemas"]["SweepCounts"] | null;
            uses: string;
        };
        StepForecast: {
            action: components["schemas"]["Foreseen"];
            cached_tasks: number;
            name: string;
            /** @description Why it would not come from the cache. */
            reason?: string | null;
            /** @description Null while the count depends on a step that has yet to run. */
            tasks?: number | null;
            uses: string;
        };
        /** @description The SQL in a step's options. It is empty for a step that has none. */
        StepSql: {
            pieces: components["schemas"]["SqlPiece"][];
            /** @description The value of each parameter and moving date in the SQL, by how it is written there. */
            values: Record<string, unknown>;
        };
        /**
         * @description The state of a step, or of one of its tasks, as users see it.
         * @enum {string}
         */
        StepState: "waiting" | "queued" | "running" | "succeeded" | "failed" | "rejected" | "cancelled" | "skipped";
        /**
         * Format: uuid
         * @description An artifact store, wherever it is mounted.
         */
        StoreId: string;
        Stored: {
            digest: components["schemas"]["Digest"];
        };
        /** @description A pipeline and what it needs, to run, validate, plan or save. */
        Submission: {
            /** @description Keep what `write` makes in the store, for the submitter to fetch, instead of under the data root. */
            download?: boolean;
            no_cache?: boolean;
            /** @description A number keeps its spelling inside text. `{"$typed": TEXT}` is read as `-p` reads TEXT. */
            params?: Record<string, unknown>;
            pipeline: components["schemas"]["PipelineSource"];
            /** @description Uploaded plugins, by their `uses`. */
            plugins?: {
                [key: string]: components["schemas"]["Digest"];
            };
            /** @description Uploaded rows, by the `read` step that is to take them in place of its files or database. */
            tables?: {
                [key: string]: components["schemas"]["GivenTable"];
            };
            /** @description Uploaded files, by the path or glob that the pipeline names. Other paths lie under the data root. */
            uploads?: {
                [key: string]: components["schemas"]["Upload"][];
            };
        };
        SweepCounts: {
            /** @description Of those that succeeded. */
            cached: number;
            cancelled: number;
            /** @description Failed or rejected. */
            failed: number;
            /** @description Waiting or queued. */
            pending: number;
            running: number;
            succeeded: number;
            total: number;
        };
        /**
         * @description All that an executor holds. The reply is the difference from what it should hold, so a lost request or
         *     reply costs only time.
         */
        Sync: {
            /** @default false */
            draining?: boolean;
            /**
             * @description Attempts that have not ended, and ended ones whose report is not in this request.
             * @default []
             */
            holding?: components["schemas"]["AttemptId"][];
            /**
             * @description Sent until a reply arrives. A request with reports is answered at once; others wait for news.
             * @default []
             */
            reports?: components["schemas"]["Report"][];
            /**
             * @description Of those, the ones that are being stopped.
             * @default []
             */
            stopping?: components["schemas"]["AttemptId"][];
            /**
             * Format: int64
             * @description The `version` of the last reply, so that a server that is behind catches up before it answers.
             * @default 0
             */
            version?: number;
            /**
             * @description Of those, the ones that have been told to yield.
             * @default []
             */
            yielding?: components["schemas"]["AttemptId"][];
        };
        TablePreview: {
            columns: components["schemas"]["PreviewColumn"][];
            /** @description Into how many folds the split has dealt the training rows. */
            folds?: number | null;
            /** @description The first rows, at most 100. A long cell is cut, and a whole number beyond 2^53 is given as text. */
            head: unknown[][];
            /** @description The fitted transforms that made it. */
            recipe: string[];
            /** Format: int64 */
            rows: number;
            split?: components["schemas"]["SplitRows"] | null;
        };
        Task: components["schemas"]["TaskStatus"] & {
            item: number;
            /** @description The swept options that set it apart. */
            options: Record<string, unknown>;
            step: string;
        };
        /** @description What a step and a task have in common. */
        TaskStatus: {
            artifact?: components["schemas"]["ArtifactKind"] | null;
            /** Format: int32 */
            attempts: number;
            cached: boolean;
            comparison?: components["schemas"]["Comparison"] | null;
            digest?: components["schemas"]["Digest"] | null;
            /** @description Why it failed or was rejected. */
            error?: string | null;
            failure?: components["schemas"]["FailureReport"] | null;
            measured?: components["schemas"]["Measurement"] | null;
            metrics: {
                [key: string]: number | null;
            };
            /** @description What the step chose for the user, a sentence each. */
            notes?: string[];
            /** @description The metrics were taken on training rows. */
            on_training_rows: boolean;
            progress?: components["schemas"]["Progress"] | null;
            /** @description While a step with `workers` runs. */
            ranks?: components["schemas"]["RankStatus"][];
            /** @description Why it waits or was skipped. */
            reason?: string | null;
            /**
             * Format: double
             * @description From its first start to its end, or to now.
             */
            seconds: number;
            /** Format: date-time */
            started_at?: string | null;
            state: components["schemas"]["StepState"];
            warnings: string[];
        };
        Token: {
            /** Format: date-time */
            created_at: string;
            name: string;
            /** Format: date-time */
            revoked_at?: string | null;
            role: components["schemas"]["Role"];
        };
        Upload: {
            digest: components["schemas"]["Digest"];
            /** @description The file's path, spelt as the pipeline would name it. */
            name: string;
            /**
             * @description Another upload's name, if both lead to one file, as through a link. `read` takes that file
             *     once.
             */
            same_as?: string | null;
        };
        /** @description What an attempt used, its child processes included. */
        Usage: {
            /**
             * Format: int64
             * @default 0
             */
            bytes_read?: number;
            /**
             * Format: int64
             * @default 0
             */
            bytes_written?: number;
            /**
             * Format: double
             * @default 0
             */
            cpu_seconds?: number;
            /**
             * Format: int64
             * @description The most anonymous memory seen at once.
             * @default 0
             */
            peak_memory?: number;
        };
        Validation: {
            /** @description The errors, or if there are none, the warnings. */
            diagnostics: components["schemas"]["Diagnostic"][];
            name?: string | null;
            params: Record<string, unknown>;
            /** @description The options of each step in `tables` whose rows the submitter could read itself. */
            read_options?: Record<string, unknown>;
            steps: components["schemas"]["GraphNode"][];
            valid: boolean;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    add_artifact: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": components["schemas"]["Binary"];
            };
        };
        responses: {
            /** @description It is stored. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Stored"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    download_artifact: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its bytes. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": components["schemas"]["Binary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    upload_artifact: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": components["schemas"]["Binary"];
            };
        };
        responses: {
            /** @description It is stored. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_distributions: {
        parameters: {
            query?: {
                /** @description Up to 60 positions, counted from 0 and joined by commas. The default is the first 60. */
                columns?: string;
            };
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description In the order asked for. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Distributions"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    export_artifact: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                digest: string;
                /**
                 * @description The name to save it under. Its extension is csv, tsv, parquet, jsonl or arrow for a table, and for a model
                 *     millrace, txt for LightGBM, or zip for MLflow.
                 */
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The file. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": components["schemas"]["Binary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    describe_model: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The summary. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelSummary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    preview_table: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The preview. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TablePreview"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_executors: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Oldest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExecutorStatus"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    join: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Join"];
            };
        };
        responses: {
            /** @description The lease. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Lease"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    leave: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It has ended. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    cordon: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The executor. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExecutorStatus"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    drain: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The executor, with the work that has yet to leave. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExecutorStatus"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    heartbeat: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is extended. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    relabel: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Relabel"];
            };
        };
        responses: {
            /** @description The executor. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExecutorStatus"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    ship_logs: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["LogBatch"];
            };
        };
        responses: {
            /** @description They are stored. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    stack_requests: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Usually none. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AttemptId"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    sync: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Sync"];
            };
        };
        responses: {
            /** @description What to start and to stop. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Orders"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    uncordon: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: components["schemas"]["ExecutorId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The executor. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExecutorStatus"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    collect_garbage: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Collect"] | null;
            };
        };
        responses: {
            /** @description What was removed, or would be. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Collected"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    forget_claim: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description An `id` from what `/gc` says is `claimed`. */
                claim: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The next collection may remove what only it kept. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_identity: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The token's name and role. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Identity"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_models: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description By name. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Model"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_model: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version. Routes about all versions use only the name. */
                ref: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The version. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelVersion"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    promote: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version. Routes about all versions use only the name. */
                ref: string;
                alias: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Promotion"];
            };
        };
        responses: {
            /** @description That version. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelVersion"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    roll_back: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version. Routes about all versions use only the name. */
                ref: string;
                alias: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description That version. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelVersion"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    predict: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version. Routes about all versions use only the name. */
                ref: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PredictRequest"];
            };
        };
        responses: {
            /** @description One prediction for each row. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Predictions"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_versions: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version. Routes about all versions use only the name. */
                ref: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Newest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelVersion"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_openapi: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OpenAPI 3.1. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    outline: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Submission"];
            };
        };
        responses: {
            /** @description What the pipeline names. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PipelineOutline"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_pipelines: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description By name. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pipeline"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    apply: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Submission"];
                "application/yaml": string;
            };
        };
        responses: {
            /** @description The pipeline, with its next ticks. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pipeline"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_pipeline: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The pipeline's `name`. */
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its newest revision. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pipeline"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_pipeline: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The pipeline's `name`. */
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    backfill: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The pipeline's `name`. */
                name: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Backfill"];
            };
        };
        responses: {
            /** @description The runs that were started. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Backfilled"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    pause: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The pipeline's `name`. */
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The pipeline. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pipeline"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    resume: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The pipeline's `name`. */
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The pipeline. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pipeline"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    start_pipeline: {
        parameters: {
            query?: never;
            header?: {
                "Idempotency-Key"?: string | null;
            };
            path: {
                /** @description The pipeline's `name`. */
                name: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["StartPipeline"] | null;
            };
        };
        responses: {
            /** @description The run. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Run"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    plan: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Submission"];
                "application/yaml": string;
            };
        };
        responses: {
            /** @description A forecast for each step. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Forecast"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_plugins: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description By name, newest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Plugin"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    push_plugin: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PushPlugin"];
            };
        };
        responses: {
            /** @description The plugin. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Plugin"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_plugin: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description `NAME@VERSION` */
                ref: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The plugin. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Plugin"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_pools: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description By name. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Pool"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    set_pool: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PoolLimit"];
            };
        };
        responses: {
            /** @description It is set. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    remove_pool: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is unset. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_runs: {
        parameters: {
            query?: {
                pipeline?: string;
                state?: "queued" | "running" | "succeeded" | "failed" | "rejected" | "cancelled";
                /** @description Part of the pipeline's name, or the start of the run's id. */
                search?: string;
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of runs. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_RunSummary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    submit: {
        parameters: {
            query?: never;
            header?: {
                /** @description The same key and body again gives the same run. */
                "Idempotency-Key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Submission"];
                "application/yaml": string;
            };
        };
        responses: {
            /** @description The run, also if this key has started it before. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Run"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_run: {
        parameters: {
            query?: {
                /** @description Answer when the run has ended, or after this long. */
                wait_ms?: number;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The run. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Run"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_attempts: {
        parameters: {
            query?: {
                step?: string;
                item?: number;
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of attempts, by step, item, number and rank. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Attempt"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    cancel_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The run. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Run"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    stream_events: {
        parameters: {
            query?: {
                /** @description As `Last-Event-ID`, for a first connection from a browser, which cannot set that header. */
                after?: number;
            };
            header?: {
                /** @description Resume after this event. */
                "Last-Event-ID"?: number | null;
            };
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The events. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["Frame"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_logs: {
        parameters: {
            query?: {
                step?: string;
                item?: number;
                rank?: number;
                /** @description Only lines that hold this text, in any case. */
                search?: string;
                /** @description Only lines with a higher id. */
                after?: number;
                /** @description Only lines with a lower id. */
                before?: number;
                /** @description Give the last lines that match instead of the first. */
                tail?: boolean;
                /** @description The default is 1,000. */
                limit?: number;
                /** @description If there is no line yet and the run is going, wait this long for one. */
                wait_ms?: number;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The lines that match. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Logs"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_metrics: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description By step and name. A sweep's are in its tasks. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: {
                            [key: string]: number | null;
                        };
                    };
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_profile: {
        parameters: {
            query?: {
                /** @description Only this step. */
                step?: string;
                /** @description Only this rank of each gang. */
                rank?: number;
                format?: "folded" | "svg";
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Folded stacks, or a flame graph. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                    "image/svg+xml": string;
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    query_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["QueryRequest"];
            };
        };
        responses: {
            /** @description The first rows of the result. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["QueryResult"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    export_query: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
                /** @description The name to save it under. Its extension is csv, tsv, parquet, jsonl or arrow. */
                name: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["QueryExport"];
            };
        };
        responses: {
            /** @description The file. */
            200: {
                headers: {
                    /** @description A warning, encoded as in a form. */
                    "Millrace-Warning"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": components["schemas"]["Binary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    retry_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Retry"] | null;
            };
        };
        responses: {
            /** @description The same run, reopened. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Run"];
                };
            };
            /** @description A new run. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Run"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_source: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The file and the submitter's parameters. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RunSource"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_output: {
        parameters: {
            query?: {
                /** @description One task of a sweep. Without it, a sweep's output is the list of its tasks' JSON. */
                item?: number;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
                /** @description A step's name. */
                step: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The output. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Output"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    register: {
        parameters: {
            query?: {
                /** @description One task of a sweep. Without it, a sweep's output is the list of its tasks' JSON. */
                item?: number;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
                /** @description A step's name. */
                step: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Registration"];
            };
        };
        responses: {
            /** @description A new version, or the newest if that is the same model. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ModelVersion"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_step_sql: {
        parameters: {
            query?: {
                /** @description One task of a sweep. Without it, a sweep's output is the list of its tasks' JSON. */
                item?: number;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
                /** @description A step's name. */
                step: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description For a sweep without `item`, what its tasks share. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["StepSql"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_stacks: {
        parameters: {
            query?: {
                /** @description Only this task of a sweep. */
                item?: number;
                /** @description Only this rank of a gang. */
                rank?: number;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
                /** @description A step's name. */
                step: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One for each running task or rank. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["StackDump"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_tasks: {
        parameters: {
            query?: {
                step?: string;
                state?: "waiting" | "queued" | "running" | "succeeded" | "failed" | "rejected" | "cancelled" | "skipped";
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of tasks, by step and item. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Page_Task"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_uploads: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A run's id, a unique prefix of one, or `last`. */
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description As a submission has them. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RunUploads"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    schema: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The schema. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_session: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The session. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    sign_in: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SignIn"];
            };
        };
        responses: {
            /** @description The session. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    sign_out: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Signed out. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_tokens: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Oldest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Token"][];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    create_token: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewToken"];
            };
        };
        responses: {
            /** @description Its secret, this once. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CreatedToken"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    revoke_token: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It no longer works. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    validate: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Submission"];
                "application/yaml": string;
            };
        };
        responses: {
            /** @description Whether it is valid, with every problem. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Validation"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_aliases: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description For each further name, the first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: string;
                    };
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    look_up_cache: {
        parameters: {
            query?: {
                /** @description The hash of the step's input files, if its cache key needs one. */
                fingerprint?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The result, if there is one. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CacheLookup"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_checkpoint: {
        parameters: {
            query?: {
                /** @description The hash of the step's input files, if its cache key needs one. */
                fingerprint?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The checkpoint, if there is one. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CheckpointLookup"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    save_checkpoint: {
        parameters: {
            query?: {
                /** @description The hash of the step's input files, if its cache key needs one. */
                fingerprint?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CheckpointPointer"];
            };
        };
        responses: {
            /** @description It stands, unless a later round does. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    read_data_file: {
        parameters: {
            query: {
                /** @description A path or glob under the server's data root, as the step's options give it. */
                path: string;
                /** @description One of the files that it matches. */
                name?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its bytes. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": components["schemas"]["Binary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    write_data_file: {
        parameters: {
            query: {
                /** @description A path or glob under the server's data root, as the step's options give it. */
                path: string;
                /** @description One of the files that it matches. */
                name?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": components["schemas"]["Binary"];
            };
        };
        responses: {
            /** @description It is written. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_data_files: {
        parameters: {
            query: {
                /** @description A path or glob under the server's data root, as the step's options give it. */
                path: string;
                /** @description One of the files that it matches. */
                name?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Their names, sorted. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": string[];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    announce: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RankAddress"];
            };
        };
        responses: {
            /** @description The ranks that have announced themselves. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RollCall"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    fetch_object: {
        parameters: {
            query?: {
                /** @description The hash of the step's input files, if its cache key needs one. */
                fingerprint?: string;
            };
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its bytes. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": components["schemas"]["Binary"];
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    push_object: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                digest: components["schemas"]["Digest"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": components["schemas"]["Binary"];
            };
        };
        responses: {
            /** @description It is stored. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    healthz: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    metrics: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Prometheus's text format. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    readyz: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It can. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            /** @description The database is unavailable. Try again. */
            503: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The artifact store could not be read or written. */
            507: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description The request was refused; `detail` says why. */
            "4XX": {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
}
