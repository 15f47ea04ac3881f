//! API tokens.

use millrace_api::{CreatedToken, NewToken, Token};
use millrace_pipeline::server_steps::check_name;

use super::prelude::*;
use crate::caller::{hash, new_secret};

/// What runs and executors without a token are attributed to.
const RESERVED: [&str; 2] = ["local", "schedule"];

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
}

/// List tokens, revoked ones too
#[utoipa::path(get, path = "/tokens", tag = "tokens", security(("token" = ["admin"])),
    responses((status = 200, body = Vec<Token>, description = "Oldest first.")))]
async fn list_tokens(State(app): State<App>, _: Admin) -> Reply<Vec<Token>> {
    Ok(Json(app.db.tokens().await?))
}

/// Make a token
#[utoipa::path(post, path = "/tokens", tag = "tokens", security(("token" = ["admin"])),
    request_body = NewToken,
    responses((status = 201, body = CreatedToken, description = "Its secret, this once.")))]
async fn create_token(
    State(app): State<App>,
    _: Admin,
    Json(NewToken { name, role }): Json<NewToken>,
) -> Result<(StatusCode, Json<CreatedToken>)> {
    check_name("a token's name", &name).map_err(ApiError::unprocessable)?;
    let token = new_secret();
    if RESERVED.contains(&name.as_str()) || !app.db.add_token(&name, role, &hash(&token)).await? {
        let detail = format!("the name `{name}` is taken; a revoked token keeps its name");
        return Err(ApiError::conflict(detail));
    }
    Ok((StatusCode::CREATED, Json(CreatedToken { token })))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{name}", tag = "tokens", security(("token" = ["admin"])),
    params(("name" = String, Path)),
    responses((status = 204, description = "It no longer works.")))]
async fn revoke_token(
    State(app): State<App>,
    _: Admin,
    Path(name): Path<String>,
) -> Result<NoContent> {
    if !app.db.revoke_token(&name).await? {
        return Err(ApiError::not_found(format!("there is no token `{name}`")));
    }
    Ok(NoContent)
}
