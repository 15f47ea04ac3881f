//! The web UI's own files.

use axum::{
    extract::Request,
    http::{Method, header},
    response::{IntoResponse, Response},
};

use super::prelude::*;
use crate::extract::header_text;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; \
                      img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'";

const PAGE: &str = "index.html";

/// Answers whatever no route does. A browser that follows a link to a view gets the page, which
/// shows that view.
pub(super) async fn serve(State(app): State<App>, request: Request) -> Result<Response> {
    let missing = ApiError::not_found("there is no such route; see /api/v1/openapi.json");
    let path = request.uri().path().trim_start_matches('/').to_owned();
    if !matches!(*request.method(), Method::GET | Method::HEAD) || path.starts_with("api/") {
        return Err(missing);
    }
    let accept = header_text(request.headers(), header::ACCEPT);
    let is_view = path.is_empty() || accept.contains("text/html");
    let finding = app.blocking(move |app| match app.ui.file(&path) {
        None if is_view => Some((PAGE.to_owned(), app.ui.file(PAGE)?)),
        found => Some((path, found?)),
    });
    let (path, bytes) = finding.await?.ok_or(missing)?;

    // The name of an asset holds a hash of its content.
    let caching = if path.starts_with("assets/") {
        "public, max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    let headers = [
        (header::CONTENT_TYPE, media_type(&path)),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    Ok((headers, bytes).into_response())
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt" | "yaml") => "text/plain; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
