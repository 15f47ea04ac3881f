//! What a worker may ask while its attempt is live: its own objects, cache entry, checkpoint, gang and data files.

use std::{collections::BTreeMap, fs::File, time::Duration};

use axum::{
    extract::{FromRequestParts, Request},
    http::request::Parts,
    response::Response,
};
use millrace_api::{
    CacheLookup, CheckpointLookup, CheckpointPointer, DataPath, Fingerprint, RankAddress, RollCall,
};
use millrace_artifacts::{Allowance, DataRoot, replace_file};
use millrace_contract::{Digest, Failure};
use millrace_files::{inputs, overwrites};

use super::prelude::*;
use crate::{
    auth::{AttemptToken, unauthorized},
    dispatch::{LiveAttempt, is_intact},
    transfer::{Binary, copy_body, receive_object, send_file, send_object},
};

/// The pauses between looks for the rest of a gang. After the last, the worker asks again.
const ROLL_CALL_PAUSES_MS: [u64; 9] = [5, 10, 20, 40, 80, 150, 200, 250, 250];

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(fetch_object, push_object))
        .routes(routes!(look_up_cache))
        .routes(routes!(get_checkpoint, save_checkpoint))
        .routes(routes!(announce))
        .routes(routes!(list_data_files))
        .routes(routes!(list_aliases))
        .routes(routes!(read_data_file, write_data_file))
}

impl FromRequestParts<App> for LiveAttempt {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let AttemptToken(id) = AttemptToken::from_request_parts(parts, app).await?;
        let Query(Fingerprint { fingerprint }) = Query::from_request_parts(parts, app).await?;
        app.dispatcher
            .attempt(id, fingerprint)
            .await?
            .ok_or_else(|| unauthorized("that attempt is not running"))
    }
}

/// Download one of the attempt's inputs, or its checkpoint
#[utoipa::path(get, path = "/work/objects/{digest}", tag = "work", security(("attempt" = [])),
    params(("digest" = Digest, Path), Fingerprint),
    responses((status = 200, body = Binary, content_type = "application/octet-stream", description = "Its bytes.")))]
async fn fetch_object(
    State(app): State<App>,
    attempt: LiveAttempt,
    Path(digest): Path<Digest>,
) -> Result<Response, ApiError> {
    let is_input = attempt.assignment.objects().contains(&digest);
    if !is_input
        && checkpoint(&app, &attempt)
            .await?
            .is_none_or(|pointer| pointer.object != digest)
    {
        return Err(ApiError::not_found(
            "that object is not among the attempt's inputs",
        ));
    }
    send_object(&app, digest).await
}

/// Upload an object that the attempt made
#[utoipa::path(put, path = "/work/objects/{digest}", tag = "work", security(("attempt" = [])),
    params(("digest" = Digest, Path)), request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 204, description = "It is stored.")))]
async fn push_object(
    State(app): State<App>,
    _: LiveAttempt,
    Path(digest): Path<Digest>,
    request: Request,
) -> Result<StatusCode, ApiError> {
    receive_object(&app, digest, request)
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

/// Look for an earlier result, now that the step's files are hashed
#[utoipa::path(get, path = "/work/cache", tag = "work", security(("attempt" = [])), params(Fingerprint),
    responses((status = 200, body = CacheLookup, description = "The result, if there is one.")))]
async fn look_up_cache(State(app): State<App>, attempt: LiveAttempt) -> Reply<CacheLookup> {
    let mut output = None;
    if let Some(key) = attempt.lookup_key
        && let Some(entry) = app.db.use_cached(attempt.store, key).await?
    {
        output = app
            .blocking(|app| {
                is_intact(&app.store, &entry, Allowance::IN_REQUEST)
                    .is_ok()
                    .then_some(entry)
            })
            .await?;
    }
    Ok(Json(CacheLookup { output }))
}

/// Find the newest checkpoint of the same work
#[utoipa::path(get, path = "/work/checkpoint", tag = "work", security(("attempt" = [])), params(Fingerprint),
    responses((status = 200, body = CheckpointLookup, description = "The checkpoint, if there is one.")))]
async fn get_checkpoint(State(app): State<App>, attempt: LiveAttempt) -> Reply<CheckpointLookup> {
    let Some(pointer) = checkpoint(&app, &attempt).await? else {
        return Ok(Json(CheckpointLookup { checkpoint: None }));
    };
    let is_sound = app
        .blocking(move |app| app.store.is_sound(pointer.object))
        .await??;
    if !is_sound {
        app.db
            .drop_checkpoint(attempt.store, attempt.checkpoint_key, pointer.object)
            .await?;
    }
    Ok(Json(CheckpointLookup {
        checkpoint: is_sound.then_some(pointer),
    }))
}

/// Point at a stored checkpoint
#[utoipa::path(put, path = "/work/checkpoint", tag = "work", security(("attempt" = [])), params(Fingerprint),
    request_body = CheckpointPointer, responses((status = 204, description = "It stands, unless a later round does.")))]
async fn save_checkpoint(
    State(app): State<App>,
    attempt: LiveAttempt,
    Json(pointer): Json<CheckpointPointer>,
) -> Result<StatusCode, ApiError> {
    app.db
        .save_checkpoint(
            attempt.store,
            attempt.checkpoint_key,
            pointer,
            attempt.assignment.attempt,
        )
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Say where this rank listens, and learn where the others do
///
/// Waits up to a second for them all.
#[utoipa::path(put, path = "/work/gang", tag = "work", security(("attempt" = [])), request_body = RankAddress,
    responses((status = 200, body = RollCall, description = "The ranks that have announced themselves.")))]
async fn announce(
    State(app): State<App>,
    LiveAttempt { assignment, .. }: LiveAttempt,
    Json(RankAddress { address }): Json<RankAddress>,
) -> Reply<RollCall> {
    app.db.announce_rank(assignment.attempt, address).await?;
    let mut pauses = ROLL_CALL_PAUSES_MS.into_iter();
    loop {
        let addresses = app.db.gang_addresses(assignment.attempt).await?;
        match pauses.next().filter(|_| addresses.contains(&None)) {
            Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
            None => return Ok(Json(RollCall { addresses })),
        }
    }
}

/// List the files under the data root that one of the step's paths matches
#[utoipa::path(get, path = "/work/files", tag = "work", security(("attempt" = [])), params(DataPath),
    responses((status = 200, body = Vec<String>, description = "Their names, sorted.")))]
async fn list_data_files(
    State(app): State<App>,
    attempt: LiveAttempt,
    Query(query): Query<DataPath>,
) -> Reply<Vec<String>> {
    let root = root_for(&app, &attempt.assignment.reads, &query.path)?;
    let purpose = inputs::purpose(attempt.assignment.invocation.runs_command);
    let files = app
        .blocking(move |_| root.files_for(&query.path, purpose))
        .await??;
    Ok(Json(files.into_iter().map(|(name, _)| name).collect()))
}

/// Find the files under the data root that the step's paths reach by more than one name
#[utoipa::path(get, path = "/work/aliases", tag = "work", security(("attempt" = [])),
    responses((status = 200, body = BTreeMap<String, String>, description = "For each further name, the first.")))]
async fn list_aliases(
    State(app): State<App>,
    attempt: LiveAttempt,
) -> Reply<BTreeMap<String, String>> {
    let list = move |app: &App| {
        let found = attempt
            .assignment
            .reads
            .iter()
            .filter_map(|path| app.data_root.as_ref()?.files(path).ok());
        inputs::aliases(&found.flatten().collect::<Vec<_>>())
    };
    app.blocking(list).await.map(Json)
}

/// Download one of the files that a path matches
#[utoipa::path(get, path = "/work/file", tag = "work", security(("attempt" = [])), params(DataPath),
    responses((status = 200, body = Binary, content_type = "application/octet-stream", description = "Its bytes.")))]
async fn read_data_file(
    State(app): State<App>,
    attempt: LiveAttempt,
    Query(DataPath { path, name }): Query<DataPath>,
) -> Result<Response, ApiError> {
    let root = root_for(&app, &attempt.assignment.reads, &path)?;
    let name = name.unwrap_or_else(|| path.clone());
    let purpose = inputs::purpose(attempt.assignment.invocation.runs_command);
    let files = app
        .blocking(move |_| root.files_for(&path, purpose))
        .await??;
    let gone = || ApiError::not_found(format!("`{name}` is no longer there"));
    let (_, file) = files
        .into_iter()
        .find(|(found, _)| *found == name)
        .ok_or_else(gone)?;
    send_file(&file).await.map_err(|_| gone())
}

/// Replace the file under the data root that the step writes
#[utoipa::path(put, path = "/work/file", tag = "work", security(("attempt" = [])), params(DataPath),
    request_body(content = Binary, content_type = "application/octet-stream"), responses((status = 204, description = "It is written.")))]
async fn write_data_file(
    State(app): State<App>,
    attempt: LiveAttempt,
    Query(query): Query<DataPath>,
    request: Request,
) -> Result<StatusCode, ApiError> {
    let root = root_for(&app, &attempt.writes, &query.path)?;
    let write = move |_: &App| {
        overwrites::check_spared(&query.path, &attempt.assignment.spared, Some(&root))?;
        replace_file(&root.resolve(&query.path)?, |temporary| {
            let mut file =
                File::create(temporary).map_err(|error| Failure::io("create a file", &error))?;
            copy_body(request, &mut file).map_err(|error| Failure::error(error.detail))
        })
    };
    Ok(app
        .blocking(write)
        .await?
        .map(|()| StatusCode::NO_CONTENT)?)
}

async fn checkpoint(
    app: &App,
    attempt: &LiveAttempt,
) -> Result<Option<CheckpointPointer>, ApiError> {
    Ok(app
        .db
        .checkpoint(attempt.store, attempt.checkpoint_key)
        .await?)
}

fn root_for(app: &App, named: &[String], path: &str) -> Result<DataRoot, ApiError> {
    if !named.iter().any(|named| named == path) {
        return Err(ApiError::forbidden(format!(
            "the step's options do not name `{path}`"
        )));
    }
    let none = || {
        ApiError::unprocessable(format!(
            "`{path}` would be on the server, which has no --data-root"
        ))
    };
    app.data_root.clone().ok_or_else(none)
}
