//! What a request from a browser needs checked, since a browser sends it on behalf of whichever
//! page asks.

use std::net::IpAddr;

use axum::http::{HeaderMap, Method, header, uri::Authority};

use crate::{
    app::App,
    error::{ApiError, Result},
};

const COOKIE_SECONDS: u32 = 30 * 86_400;

/// Refuses a change that a page of another origin asks for. `SameSite` is not enough: it counts
/// other ports and sibling hosts as the same site. A request with neither header is not a
/// browser's.
pub(crate) fn check_origin(method: &Method, headers: &HeaderMap) -> Result<()> {
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, host)| Some(host) == text(headers, "host")),
        (None, None) => true,
    };
    if is_own || method.is_safe() {
        return Ok(());
    }
    let detail = "a page on another site sent this request";
    Err(ApiError::forbidden(detail))
}

/// Refuses a name that anyone's DNS could point at this machine, which would make their page our
/// origin.
pub(crate) fn check_loopback_host(headers: &HeaderMap) -> Result<()> {
    if let Some(Ok(authority)) = text(headers, "host").map(str::parse::<Authority>) {
        let host = authority.host().trim_matches(['[', ']']);
        let is_loopback = host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if is_loopback || host.eq_ignore_ascii_case("localhost") {
            return Ok(());
        }
    }
    Err(ApiError::forbidden(
        "a server without tokens answers only to localhost or a loopback address",
    ))
}

/// The token in the request's cookie.
pub(crate) fn cookie<'a>(app: &App, headers: &'a HeaderMap) -> Option<&'a str> {
    let name = cookie_name(app);
    let lines = headers.get_all(header::COOKIE).into_iter();
    // One by one, since another application on this host may have set a cookie that is not text.
    lines
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
        .flat_map(str::from_utf8)
        .find_map(|pair| pair.trim().strip_prefix(&name)?.strip_prefix('='))
}

/// A `Set-Cookie` value that keeps `token`, or else removes the cookie.
pub(crate) fn set_cookie(app: &App, request: &HeaderMap, token: Option<&str>) -> String {
    let name = cookie_name(app);
    let age = if token.is_some() { COOKIE_SECONDS } else { 0 };
    let token = token.unwrap_or_default();
    let has_tls = app.shared.iter().any(|shared| shared.tls.is_some());
    // The origin also tells of TLS that ends at a proxy.
    let is_https = text(request, "origin").is_some_and(|origin| origin.starts_with("https://"));
    let secure = if has_tls || is_https { "; Secure" } else { "" };
    format!("{name}={token}; Path=/api/v1; Max-Age={age}; HttpOnly; SameSite=Strict{secure}")
}

/// Cookies ignore ports, so two installations on one host need a name each.
fn cookie_name(app: &App) -> String {
    format!("millrace_{}", app.store.id().simple())
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}
