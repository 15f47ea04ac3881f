//! Sends a request through `wasi:http`.

use std::io::{Read, Write};

use wasip2::http::{
    outgoing_handler,
    types::{ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme},
};

use super::{Request, Response};
use crate::{Error, Result};

pub(crate) fn send(request: &Request) -> Result<Response> {
    let outgoing = outgoing(request)
        .ok_or_else(|| Error::invalid("the request's method, URL or headers are not valid"))?;
    let body = outgoing.body().map_err(|()| broken())?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(failed)?;
    // If this fails, the response tells why.
    let is_written = body.write().is_ok_and(|mut stream| {
        stream.write_all(&request.body).is_ok() && Write::flush(&mut stream).is_ok()
    });
    if is_written {
        let _ = OutgoingBody::finish(body, None);
    }
    pending.subscribe().block();
    let Some(Ok(response)) = pending.get() else {
        return Err(broken());
    };
    read(&response.map_err(failed)?)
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
        let length = request.body.len().to_string().into_bytes();
        headers.set("content-length", &[length]).ok()?;
    }
    let method = Method::Other(request.method.clone());
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    let outgoing = OutgoingRequest::new(headers);
    outgoing.set_method(&method).ok()?;
    outgoing.set_scheme(Some(&scheme)).ok()?;
    outgoing.set_authority(Some(authority)).ok()?;
    outgoing.set_path_with_query(Some(&path)).ok()?;
    Some(outgoing)
}

fn read(incoming: &IncomingResponse) -> Result<Response> {
    let mut headers = Vec::new();
    for (name, value) in incoming.headers().entries() {
        headers.push((name, String::from_utf8_lossy(&value).into_owned()));
    }
    let source = incoming.consume().map_err(|()| broken())?;
    let mut stream = source.stream().map_err(|()| broken())?;
    let mut body = Vec::new();
    stream.read_to_end(&mut body)?;
    Ok(Response {
        status: incoming.status(),
        headers,
        body,
    })
}

fn failed(code: ErrorCode) -> Error {
    if matches!(code, ErrorCode::HttpRequestDenied) {
        return Error::invalid("the request was denied");
    }
    let name = format!("{code:?}");
    let name = name.trim_start_matches("ErrorCode::");
    Error::retryable(format!("the request failed: {name}"))
}

fn broken() -> Error {
    Error::retryable("the request broke off")
}
