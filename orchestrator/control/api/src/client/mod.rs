//! The transport: which server, which token, and what its errors mean.

mod insight;
mod objects;
mod routes;
mod work;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

pub use objects::ServerObjects;
use reqwest::{Method, RequestBuilder, Response};
use rustls::crypto::CryptoProvider;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;

use crate::{Problem, TraceParent, limits::MAX_WAIT_MS};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Longer than any wait that a request may ask for, and than compiling a large plugin.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(MAX_WAIT_MS + 90_000);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Endpoint {
    /// Servers on one database. When one cannot be reached, the next is tried.
    Urls(Vec<Url>),
    /// The abstract Unix socket of a server that the same user runs on this machine.
    Socket(String),
}

/// Cheap to clone. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: Arc<Endpoint>,
    bases: Arc<[Url]>,
    current: Arc<AtomicUsize>,
    token: Option<Arc<str>>,
    traceparent: Option<TraceParent>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.detail)]
    Refused(Box<Problem>),
    #[error("could not reach the server at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    /// A bad address, a local file that cannot be read or written, or a reply that is not millrace's.
    #[error("{0}")]
    Other(String),
}

impl Endpoint {
    /// Reads `MILLRACE_SERVER`: one URL, or several with commas between.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parse = |text: &str| {
            let url = Url::parse(text.trim())
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"));
            url.ok_or_else(|| {
                Error::Other(format!(
                    "`{text}` is not a server's address, such as http://127.0.0.1:7878"
                ))
            })
        };
        text.split(',')
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self::Urls)
    }
}

impl Client {
    /// Certificates are checked against the system's roots, or those in `SSL_CERT_FILE`.
    pub fn new(endpoint: Endpoint, token: Option<&str>) -> Result<Self, Error> {
        install_crypto();
        let mut builder = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let bases = match &endpoint {
            Endpoint::Urls(urls) => urls.clone(),
            Endpoint::Socket(name) => {
                builder = builder.unix_socket(format!("\0{name}"));
                vec![Url::parse("http://local").expect("a valid URL")]
            }
        };
        if bases.iter().all(|url| url.scheme() == "http") {
            // Loading the system's roots takes longer than a whole cached run.
            builder = builder.tls_certs_only([]);
        }
        let http = builder
            .build()
            .map_err(|error| Error::Other(root_cause(&error)))?;
        let token = token.map(|token| token.trim().into());
        Ok(Self {
            http,
            endpoint: endpoint.into(),
            bases: bases.into(),
            current: Arc::default(),
            token,
            traceparent: None,
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The same connections under another credential.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: Some(token.into()),
            ..self.clone()
        }
    }

    /// Runs that this client starts continue the given trace.
    #[must_use]
    pub fn within(self, traceparent: Option<TraceParent>) -> Self {
        Self {
            traceparent,
            ..self
        }
    }

    /// Sends a request to `/api/v1/` followed by `path`, whose segments are escaped. A server that refuses
    /// the connection has not seen the request, so the next is tried at once. After any other failure of a
    /// server, the next request goes to the next.
    async fn send(
        &self,
        method: Method,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Error> {
        let mut untried = self.bases.len();
        loop {
            let index = self.current.load(Ordering::Relaxed);
            let mut url = self.bases[index].clone();
            url.path_segments_mut()
                .expect("an HTTP URL has a path")
                .pop_if_empty()
                .extend(["api", "v1"])
                .extend(path);
            let mut request = self.http.request(method.clone(), url);
            if let Some(token) = &self.token {
                request = request.bearer_auth(token);
            }
            if let Some(traceparent) = self.traceparent {
                request = request.header("traceparent", traceparent.to_string());
            }
            let (error, unseen) = match fill(request).send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => (refusal(response).await, false),
                Err(error) if error.is_builder() => return Err(Error::Other(root_cause(&error))),
                Err(error) => (self.unreachable(&error), error.is_connect()),
            };
            if error.is_transient() {
                let next = (index + 1) % self.bases.len();
                let _ = self.current.compare_exchange(
                    index,
                    next,
                    Ordering::Relaxed,
                    Ordering::Relaxed,
                );
            }
            untried -= 1;
            if !unseen || untried == 0 {
                return Err(error);
            }
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Error> {
        let response = self
            .send(method, path, |request| {
                fill(request.timeout(REQUEST_TIMEOUT))
            })
            .await?;
        let body = response
            .bytes()
            .await
            .map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|error| {
            Error::Other(format!("the server's reply was not understood: {error}"))
        })
    }

    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
    ) -> Result<T, Error> {
        self.call(Method::GET, path, |request| request.query(query))
            .await
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.call(Method::POST, path, |request| request.json(body))
            .await
    }

    fn unreachable(&self, error: &reqwest::Error) -> Error {
        let server = error
            .url()
            .unwrap_or(&self.bases[0])
            .origin()
            .ascii_serialization();
        Error::Unreachable {
            server,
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

/// Chooses rustls's cryptography for the process. Safe to repeat.
pub fn install_crypto() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "its successor, aws-lc, adds minutes of C to every build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default()
        .expect("one was just installed, if none had been")
        .clone()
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
    error.source().map_or_else(|| error.to_string(), root_cause)
}
