//! What a request from a browser needs checked, since a browser sends it on behalf of whichever page asks.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderValue, Method, header, uri::Authority};

use crate::{app::App, error::ApiError};

const COOKIE_SECONDS: u32 = 30 * 86_400;

/// Refuses a change that a page of another origin asks for. `SameSite` is not enough: it counts other ports
/// and sibling hosts as the same site. A request with neither header is not a browser's.
pub(crate) fn check_origin(method: &Method, headers: &HeaderMap) -> Result<(), ApiError> {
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
    Err(ApiError::forbidden(
        "a page on another site sent this request",
    ))
}

/// Refuses a name that anyone's DNS could point at this machine, which would make their page our origin.
pub(crate) fn check_loopback_host(headers: &HeaderMap) -> Result<(), ApiError> {
    let is_loopback = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    if text(headers, "host")
        .and_then(|host| host.parse().ok())
        .is_some_and(is_loopback)
    {
        return Ok(());
    }
    Err(ApiError::forbidden(
        "a server without tokens answers only to localhost or a loopback address",
    ))
}

/// The token in the request's cookie.
pub(crate) fn cookie<'a>(app: &App, headers: &'a HeaderMap) -> Option<&'a str> {
    let name = cookie_name(app);
    let lines = headers
        .get_all(header::COOKIE)
        .into_iter()
        .map(HeaderValue::as_bytes);
    // One by one, since another application on this host may have set a cookie that is not text.
    let mut pairs = lines
        .flat_map(|line| line.split(|&byte| byte == b';'))
        .flat_map(str::from_utf8);
    pairs.find_map(|pair| pair.trim().strip_prefix(&name)?.strip_prefix('='))
}

/// A `Set-Cookie` value that keeps `token`, or else removes the cookie.
pub(crate) fn set_cookie(app: &App, request: &HeaderMap, token: Option<&str>) -> String {
    // The origin also tells of TLS that ends at a proxy.
    let is_https = app
        .shared
        .as_ref()
        .is_some_and(|shared| shared.tls.is_some())
        || text(request, "origin").is_some_and(|origin| origin.starts_with("https://"));
    format!(
        "{}={}; Path=/api/v1; Max-Age={}; HttpOnly; SameSite=Strict{}",
        cookie_name(app),
        token.unwrap_or_default(),
        token.map_or(0, |_| COOKIE_SECONDS),
        if is_https { "; Secure" } else { "" }
    )
}

/// Cookies ignore ports, so two installations on one host need a name each.
fn cookie_name(app: &App) -> String {
    format!("millrace_{}", app.store.id().simple())
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(|value| value.to_str().unwrap_or_default())
}
