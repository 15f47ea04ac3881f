//! Tells S3's errors apart. object_store keeps a reply's status in a private type, so it is noted on the way in.

use std::{error::Error, fmt, iter};

use futures_util::future::BoxFuture;
use http::StatusCode;
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
        ReqwestConnector,
    },
    path,
};

pub(super) enum Fault {
    /// There is no such object, or it ends before the range begins.
    Absent,
    /// It may pass.
    Away(String),
    Refused(String),
}

impl Fault {
    pub(super) fn of(error: &object_store::Error) -> Self {
        // One such key fails its whole page of a listing, so it cannot be passed over.
        if let object_store::Error::InvalidPath {
            source: path::Error::EmptySegment { path } | path::Error::BadSegment { path, .. },
        } = error
        {
            return Self::Refused(format!(
                "the key `{path}` has `.`, `..`, `//` or a control character in it; \
                 rename that object, or use a prefix that leaves it out"
            ));
        }
        let causes = || iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
        match causes().find_map(|cause| cause.downcast_ref::<Refusal>()) {
            Some(refusal) if refusal.is_absence() => Self::Absent,
            Some(refusal) if refusal.may_pass() => Self::Away(refusal.to_string()),
            Some(refusal) => Self::Refused(refusal.to_string()),
            None if causes().any(|cause| cause.is::<HttpError>()) => {
                Self::Away(format!("S3 does not answer: {}", causes().last().unwrap_or(error)))
            }
            None => Self::Refused(error.to_string()),
        }
    }
}

#[derive(Debug)]
struct Refusal {
    status: StatusCode,
    /// Both are empty in the reply to a `HEAD`.
    code: String,
    message: String,
}

impl Refusal {
    fn is_absence(&self) -> bool {
        matches!(self.status.as_u16(), 404 | 416) && self.code != "NoSuchBucket"
    }

    fn may_pass(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..=504) || self.code == "RequestTimeout"
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "S3 answered {}", self.status)?;
        if !self.code.is_empty() {
            write!(f, " ({}: {})", self.code, self.message)?;
        }
        if self.status.is_redirection() { f.write_str("; set AWS_REGION to the bucket's") } else { Ok(()) }
    }
}

impl Error for Refusal {}

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Service(HttpClient);

impl HttpService for Service {
    fn call<'this: 'call, 'call>(
        &'this self,
        request: HttpRequest,
    ) -> BoxFuture<'call, Result<HttpResponse, HttpError>> {
        Box::pin(async move {
            let response = self.0.execute(request).await?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let body = response.into_body().bytes().await?;
            let body = String::from_utf8_lossy(&body);
            let refusal =
                Refusal { status, code: element(&body, "Code"), message: element(&body, "Message") };
            // object_store retries the first kind.
            let kind = if refusal.may_pass() { HttpErrorKind::Request } else { HttpErrorKind::Unknown };
            Err(HttpError::new(kind, refusal))
        })
    }
}

fn element(xml: &str, name: &str) -> String {
    let text = xml.split_once(&format!("<{name}>")).and_then(|(_, rest)| rest.split('<').next());
    text.unwrap_or_default().chars().take(300).collect()
}
