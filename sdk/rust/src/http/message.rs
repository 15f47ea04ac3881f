use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// A request that has not been sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// Starts with `http://` or `https://`.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// May be empty.
    pub body: Vec<u8>,
}

/// A whole response, whatever its status. Redirects are not followed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// May be empty.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with any method.
    pub fn new(
        method: impl Into<String>,
        url: impl Into<String>,
        body: impl Into<Vec<u8>>,
    ) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// A GET request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url, [])
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

impl Response {
    /// The body as JSON, if the status is one of success. A status of 429 or 5xx is a retryable
    /// error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let refusal = format!("the server answered with status {}", self.status);
        match self.status {
            200..300 => serde_json::from_slice(&self.body).map_err(|error| {
                Error::invalid(format!("the response is not the expected JSON: {error}"))
            }),
            429 | 500.. => Err(Error::retryable(refusal)),
            _ => Err(Error::invalid(refusal)),
        }
    }
}
