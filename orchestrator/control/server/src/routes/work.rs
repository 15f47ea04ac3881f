//! What a worker may ask while its attempt is live: its own objects, cache entry, checkpoint, gang
//! and data files.

use std::{collections::BTreeMap, fs::File, path::PathBuf, time::Duration};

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
    auth,
    compile::no_data_root,
    dispatch::{LiveAttempt, check_objects},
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

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let id = auth::attempt_id(parts)?;
        let Query(Fingerprint { fingerprint }) = Query::from_request_parts(parts, app).await?;
        let live = app.dispatcher.attempt(id, fingerprint).await?;
        live.ok_or_else(|| ApiError::unauthorized("that attempt is not running"))
    }
}

/// Download one of the attempt's inputs, or its checkpoint
#[utoipa::path(get, path = "/work/objects/{digest}", tag = "work", security(("attempt" = [])),
    params(("digest" = Digest, Path), Fingerprint),
    responses((status = 200, body = Binary, content_type = "application/octet-stream",
        description = "Its bytes.")))]
async fn fetch_object(
    State(app): State<App>,
    attempt: LiveAttempt,
    Path(digest): Path<Digest>,
) -> Result<Response> {
    if !attempt.assignment.objects().contains(&digest) {
        let saved = app.db.checkpoint(attempt.store, attempt.checkpoint_key);
        if saved.await?.is_none_or(|pointer| pointer.object != digest) {
            let detail = "that object is not among the attempt's inputs";
            return Err(ApiError::not_found(detail));
        }
    }
    send_object(&app, digest).await
}

/// Upload an object that the attempt made
#[utoipa::path(put, path = "/work/objects/{digest}", tag = "work", security(("attempt" = [])),
    params(("digest" = Digest, Path)),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 204, description = "It is stored.")))]
async fn push_object(
    State(app): State<App>,
    _: LiveAttempt,
    Path(digest): Path<Digest>,
    request: Request,
) -> Result<NoContent> {
    receive_object(&app, digest, request).await?;
    Ok(NoContent)
}

/// Look for an earlier result, now that the step's files are hashed
#[utoipa::path(get, path = "/work/cache", tag = "work", security(("attempt" = [])),
    params(Fingerprint),
    responses((status = 200, body = CacheLookup, description = "The result, if there is one.")))]
async fn look_up_cache(State(app): State<App>, attempt: LiveAttempt) -> Reply<CacheLookup> {
    let mut output = None;
    if let Some(key) = attempt.lookup_key
        && let Some(entry) = app.db.use_cached(attempt.store, key).await?
    {
        let checking = app.blocking(|app| {
            check_objects(&app.store, &entry, Allowance::IN_REQUEST).ok()?;
            Some(entry)
        });
        output = checking.await?;
    }
    Ok(Json(CacheLookup { output }))
}

/// Find the newest checkpoint of the same work
#[utoipa::path(get, path = "/work/checkpoint", tag = "work", security(("attempt" = [])),
    params(Fingerprint),
    responses((status = 200, body = CheckpointLookup,
        description = "The checkpoint, if there is one.")))]
async fn get_checkpoint(State(app): State<App>, attempt: LiveAttempt) -> Reply<CheckpointLookup> {
    let store = attempt.store;
    let key = attempt.checkpoint_key;
    let mut checkpoint = app.db.checkpoint(store, key).await?;
    if let Some(CheckpointPointer { object, .. }) = checkpoint
        && !app.with_store(move |store| store.is_sound(object)).await?
    {
        app.db.drop_checkpoint(store, key, object).await?;
        checkpoint = None;
    }
    Ok(Json(CheckpointLookup { checkpoint }))
}

/// Point at a stored checkpoint
#[utoipa::path(put, path = "/work/checkpoint", tag = "work", security(("attempt" = [])),
    params(Fingerprint), request_body = CheckpointPointer,
    responses((status = 204, description = "It stands, unless a later round does.")))]
async fn save_checkpoint(
    State(app): State<App>,
    attempt: LiveAttempt,
    Json(pointer): Json<CheckpointPointer>,
) -> Result<NoContent> {
    let store = attempt.store;
    let key = attempt.checkpoint_key;
    let id = attempt.assignment.attempt;
    app.db.save_checkpoint(store, key, pointer, id).await?;
    Ok(NoContent)
}

/// Say where this rank listens, and learn where the others do
///
/// Waits up to a second for them all.
#[utoipa::path(put, path = "/work/gang", tag = "work", security(("attempt" = [])),
    request_body = RankAddress,
    responses((status = 200, body = RollCall,
        description = "The ranks that have announced themselves.")))]
async fn announce(
    State(app): State<App>,
    LiveAttempt { assignment, .. }: LiveAttempt,
    Json(RankAddress { address }): Json<RankAddress>,
) -> Reply<RollCall> {
    app.db.announce_rank(assignment.attempt, address).await?;
    let mut pauses = ROLL_CALL_PAUSES_MS.into_iter();
    loop {
        let addresses = app.db.gang_addresses(assignment.attempt).await?;
        match pauses.next() {
            Some(pause) if addresses.contains(&None) => {
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
            _ => return Ok(Json(RollCall { addresses })),
        }
    }
}

/// List the files under the data root that one of the step's paths matches
#[utoipa::path(get, path = "/work/files", tag = "work", security(("attempt" = [])),
    params(DataPath),
    responses((status = 200, body = Vec<String>, description = "Their names, sorted.")))]
async fn list_data_files(
    State(app): State<App>,
    attempt: LiveAttempt,
    Query(query): Query<DataPath>,
) -> Reply<Vec<String>> {
    let files = files_at(&app, &attempt, query.path).await?;
    Ok(Json(files.into_iter().map(|(name, _)| name).collect()))
}

/// Find the files under the data root that the step's paths reach by more than one name
#[utoipa::path(get, path = "/work/aliases", tag = "work", security(("attempt" = [])),
    responses((status = 200, body = BTreeMap<String, String>,
        description = "For each further name, the first.")))]
async fn list_aliases(
    State(app): State<App>,
    attempt: LiveAttempt,
) -> Reply<BTreeMap<String, String>> {
    let listing = app.blocking(move |app| {
        let paths = attempt.assignment.reads.iter();
        let found = paths.filter_map(|path| app.data_root.as_ref()?.files(path).ok());
        inputs::aliases(&found.flatten().collect::<Vec<_>>())
    });
    Ok(Json(listing.await?))
}

/// Download one of the files that a path matches
#[utoipa::path(get, path = "/work/file", tag = "work", security(("attempt" = [])), params(DataPath),
    responses((status = 200, body = Binary, content_type = "application/octet-stream",
        description = "Its bytes.")))]
async fn read_data_file(
    State(app): State<App>,
    attempt: LiveAttempt,
    Query(DataPath { path, name }): Query<DataPath>,
) -> Result<Response> {
    let name = name.unwrap_or_else(|| path.clone());
    let files = files_at(&app, &attempt, path).await?;
    if let Some((_, file)) = files.iter().find(|(found, _)| *found == name)
        && let Ok(response) = send_file(file).await
    {
        return Ok(response);
    }
    Err(ApiError::not_found(format!("`{name}` is no longer there")))
}

/// Replace the file under the data root that the step writes
#[utoipa::path(put, path = "/work/file", tag = "work", security(("attempt" = [])), params(DataPath),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 204, description = "It is written.")))]
async fn write_data_file(
    State(app): State<App>,
    attempt: LiveAttempt,
    Query(query): Query<DataPath>,
    request: Request,
) -> Result<NoContent> {
    let root = root_for(&app, &attempt.writes, &query.path)?;
    let writing = app.blocking(move |_| {
        overwrites::check_spared(&query.path, &attempt.assignment.spared, Some(&root))?;
        replace_file(&root.resolve(&query.path)?, |temporary| {
            let mut file =
                File::create(temporary).map_err(|error| Failure::io("create a file", &error))?;
            copy_body(request, &mut file).map_err(|error| Failure::error(error.detail))
        })
    });
    writing.await??;
    Ok(NoContent)
}

/// The names and places of the files that one of the attempt's paths matches.
async fn files_at(
    app: &App,
    attempt: &LiveAttempt,
    path: String,
) -> Result<Vec<(String, PathBuf)>> {
    let root = root_for(app, &attempt.assignment.reads, &path)?;
    let purpose = inputs::purpose(attempt.assignment.invocation.runs_command);
    let listing = app.blocking(move |_| root.files_for(&path, purpose));
    Ok(listing.await??)
}

/// The data root, if `path` is among those `named` by the step's options.
fn root_for(app: &App, named: &[String], path: &str) -> Result<DataRoot> {
    if !named.iter().any(|named| named == path) {
        let detail = format!("the step's options do not name `{path}`");
        return Err(ApiError::forbidden(detail));
    }
    let root = app.data_root.clone();
    root.ok_or_else(|| ApiError::unprocessable(no_data_root(path)))
}
