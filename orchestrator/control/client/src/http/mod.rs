//! The transport: which server, which token, and what its errors mean.

mod objects;
mod queries;
mod routes;
mod work;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use millrace_api::{Endpoint, Problem, TraceParent, limits::MAX_WAIT_MS};
use millrace_artifacts::install_crypto;
use reqwest::{Method, RequestBuilder, Response};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use url::Url;

pub use self::objects::ServerObjects;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Longer than any wait that a request may ask for, and than compiling a large plugin.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(MAX_WAIT_MS + 90_000);

/// Has a method for each route. Cheap to clone, and clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Arc<Endpoint>,
    servers: Arc<[Url]>,
    /// Which of the servers gets the next request.
    current: Arc<AtomicUsize>,
    token: Option<Arc<str>>,
    traceparent: Option<TraceParent>,
}

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.detail)]
    Refused(Box<Problem>),
    #[error("could not reach the server at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    /// A local file that cannot be read or written, or a reply that is not millrace's.
    #[error("{0}")]
    Other(String),
}

impl Client {
    /// Certificates are checked against the system's roots, or those in `SSL_CERT_FILE`.
    pub fn new(endpoint: Endpoint, token: Option<&str>) -> Result<Self, Error> {
        install_crypto();
        let mut builder = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let servers = match &endpoint {
            Endpoint::Urls(urls) => urls.clone(),
            Endpoint::Socket(name) => {
                builder = builder.unix_socket(format!("\0{name}"));
                vec![Url::parse("http://local").expect("a valid URL")]
            }
        };
        if servers.iter().all(|url| url.scheme() == "http") {
            // Loading the system's roots takes longer than a whole cached run.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build();
        Ok(Self {
            http: http.map_err(|error| Error::Other(root_cause(&error)))?,
            endpoint: endpoint.into(),
            servers: servers.into(),
            current: Arc::default(),
            token: token.map(|token| token.trim().into()),
            traceparent: None,
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The same connections under another credential.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        let mut client = self.clone();
        client.token = Some(token.into());
        client
    }

    /// Runs that this client starts continue the given trace.
    #[must_use]
    pub fn within(mut self, traceparent: Option<TraceParent>) -> Self {
        self.traceparent = traceparent;
        self
    }

    /// Calls any route that speaks JSON, for a client in a language that has its own types.
    pub async fn call_route(
        &self,
        method: &str,
        path: &[&str],
        query: &[(String, String)],
        body: Option<&RawValue>,
    ) -> Result<Box<RawValue>, Error> {
        let method = method.parse::<Method>();
        let method = method.map_err(|error| Error::Other(error.to_string()))?;
        let fill = |request: RequestBuilder| match body {
            Some(body) => request.query(query).json(body),
            None => request.query(query),
        };
        self.call(method, path, fill).await
    }

    /// A request to `/api/v1/` followed by `path`, whose segments are escaped.
    fn request(&self, server: usize, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.servers[server].clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        let mut request = self.http.request(method, url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(traceparent) = self.traceparent {
            request = request.header("traceparent", traceparent.to_string());
        }
        request
    }

    /// A server that refuses the connection has not seen the request, so the next is tried at once.
    /// After any other failure of a server, it is the next request that goes to the next.
    async fn send(
        &self,
        method: Method,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Error> {
        let mut untried = self.servers.len();
        loop {
            let server = self.current.load(Relaxed);
            let request = fill(self.request(server, method.clone(), path));
            let (error, is_unseen) = match request.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => (refusal(response).await, false),
                Err(error) if error.is_builder() => return Err(Error::Other(root_cause(&error))),
                Err(error) => (self.unreachable(&error), error.is_connect()),
            };
            if error.is_transient() {
                let next = (server + 1) % self.servers.len();
                let current = &self.current;
                let _ = current.compare_exchange(server, next, Relaxed, Relaxed);
            }
            untried -= 1;
            if !is_unseen || untried == 0 {
                return Err(error);
            }
        }
    }

    /// As [`Client::send`], for a reply in JSON.
    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Error> {
        let timed = |request: RequestBuilder| fill(request.timeout(REQUEST_TIMEOUT));
        let body = self.send(method, path, timed).await?.bytes().await;
        let body = body.map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|error| {
            Error::Other(format!("the server's reply was not understood: {error}"))
        })
    }

    async fn get<T>(&self, path: &[&str], query: &impl Serialize) -> Result<T, Error>
    where
        T: DeserializeOwned,
    {
        self.call(Method::GET, path, |get| get.query(query)).await
    }

    async fn post<T>(&self, path: &[&str], body: &impl Serialize) -> Result<T, Error>
    where
        T: DeserializeOwned,
    {
        self.call(Method::POST, path, |post| post.json(body)).await
    }

    async fn put<T>(&self, path: &[&str], body: &impl Serialize) -> Result<T, Error>
    where
        T: DeserializeOwned,
    {
        self.call(Method::PUT, path, |put| put.json(body)).await
    }

    async fn post_empty<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.call(Method::POST, path, |post| post).await
    }

    async fn delete(&self, path: &[&str]) -> Result<(), Error> {
        self.call(Method::DELETE, path, |delete| delete).await
    }

    fn unreachable(&self, error: &reqwest::Error) -> Error {
        let url = error.url().unwrap_or(&self.servers[0]);
        Error::Unreachable {
            server: url.origin().ascii_serialization(),
            cause: root_cause(error),
        }
    }
}

impl Error {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(problem) => Some(problem.status),
            Self::Unreachable { .. } | Self::Other(_) => None,
        }
    }

    /// Whether the same request may succeed later: the server or its database is away.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || matches!(self.status(), Some(502..=504))
    }
}

/// An error status's problem. One from a proxy has some other body, so that is made up.
async fn refusal(response: Response) -> Error {
    let status = response.status();
    let problem = response.json().await.unwrap_or_else(|_| Problem {
        kind: "about:blank".to_owned(),
        title: status.canonical_reason().unwrap_or_default().to_owned(),
        status: status.as_u16(),
        detail: format!("the server answered {status}"),
        diagnostics: Vec::new(),
    });
    Error::Refused(Box::new(problem))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(source) => root_cause(source),
        None => error.to_string(),
    }
}
