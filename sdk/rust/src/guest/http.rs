use std::io::{Read, Write};

use wasip2::http::{
    outgoing_handler,
    types::{ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme},
};

use crate::{
    Error, Result,
    http::{Request, Response},
};

pub(crate) fn send(request: &Request) -> Result<Response> {
    let outgoing = outgoing(request)
        .ok_or_else(|| Error::invalid("the request's method, URL or headers are not valid"))?;
    let body = outgoing.body().map_err(|()| broken())?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(failed)?;
    // If this fails, the response tells why.
    if body.write().is_ok_and(|mut stream| {
        stream
            .write_all(&request.body)
            .and_then(|()| Write::flush(&mut stream))
            .is_ok()
    }) {
        let _ = OutgoingBody::finish(body, None);
    }
    pending.subscribe().block();
    read(
        &pending
            .get()
            .and_then(|taken| taken.ok())
            .ok_or_else(broken)?
            .map_err(failed)?,
    )
}

fn outgoing(request: &Request) -> Option<OutgoingRequest> {
    let (scheme, rest) = request.url.split('#').next()?.split_once("://")?;
    let scheme = match scheme {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        _ => return None,
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers.append(name, value.as_bytes()).ok()?;
    }
    if !request.body.is_empty() || request.method != "GET" {
        headers
            .set(
                "content-length",
                &[request.body.len().to_string().into_bytes()],
            )
            .ok()?;
    }
    let outgoing = OutgoingRequest::new(headers);
    outgoing
        .set_method(&Method::Other(request.method.clone()))
        .ok()?;
    outgoing.set_scheme(Some(&scheme)).ok()?;
    outgoing.set_authority(Some(authority)).ok()?;
    outgoing
        .set_path_with_query(Some(&format!(
            "/{}",
            path.strip_prefix('/').unwrap_or(path)
        )))
        .ok()?;
    Some(outgoing)
}

fn read(incoming: &IncomingResponse) -> Result<Response> {
    let text =
        |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
    let headers = incoming.headers().entries().into_iter().map(text).collect();
    let (source, mut body) = (incoming.consume().map_err(|()| broken())?, Vec::new());
    source
        .stream()
        .map_err(|()| broken())?
        .read_to_end(&mut body)?;
    Ok(Response {
        status: incoming.status(),
        headers,
        body,
    })
}

fn failed(code: ErrorCode) -> Error {
    match code {
        ErrorCode::HttpRequestDenied => Error::invalid("the request was denied"),
        _ => Error::retryable(format!(
            "the request failed: {}",
            format!("{code:?}").trim_start_matches("ErrorCode::")
        )),
    }
}

fn broken() -> Error {
    Error::retryable("the request broke off")
}
