//! Every call that millrace makes to Kubernetes. The chart's Role grants these and no others.

use std::{collections::HashMap, error::Error as _, iter, path::Path, time::Duration};

use k8s_openapi::api::{batch::v1 as batch, core::v1 as core};
use kube::{
    Client, Config, Resource,
    api::{ApiResource, DeleteParams, ListParams, NotUsed, Object},
    config::{KubeConfigOptions, Kubeconfig},
    core::{Request, request::Error as RequestError},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Settings};

/// Specs are never read, so they are not parsed.
pub(crate) type Job = Object<NotUsed, batch::JobStatus>;
pub(crate) type Pod = Object<NotUsed, core::PodStatus>;

const DEADLINE: Duration = Duration::from_secs(15);
const MAX_MESSAGE_CHARS: usize = 1000;

pub(crate) struct Api {
    client: Client,
    pub namespace: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("it exists already")]
    Exists,
    #[error("{0}")]
    Missing(String),
    /// The same call would be refused again.
    #[error("{0}")]
    Refused(String),
    /// It may work once other Jobs have ended.
    #[error("{0}")]
    Quota(String),
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Real,
    DryRun,
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    involved_object: core::ObjectReference,
    #[serde(default)]
    message: String,
}

impl Api {
    /// Calls nothing yet.
    pub(crate) async fn new(settings: &Settings) -> Result<Self, Error> {
        // An error means that it is installed already.
        #[expect(deprecated, reason = "the rest of millrace uses ring too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = match &settings.kubeconfig {
            Some(path) => from_kubeconfig(path)
                .await
                .map_err(|problem| Error::Kubeconfig {
                    path: path.clone(),
                    problem: problem.to_string(),
                })?,
            None => in_cluster().map_err(|problem| Error::NotInCluster(problem.to_string()))?,
        };
        let namespace = settings.namespace.as_deref();
        let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
        Ok(Self { client, namespace })
    }

    pub(crate) async fn jobs(&self, labels: &str) -> Result<Vec<Job>, CallError> {
        let wanted = ListParams::default().labels(labels);
        self.list(self.requests::<batch::Job>(), &wanted).await
    }

    pub(crate) async fn pods(&self, labels: &str) -> Result<Vec<Pod>, CallError> {
        let wanted = ListParams::default().labels(labels);
        self.list(self.requests::<core::Pod>(), &wanted).await
    }

    /// Why Jobs could not create their pods, by the Job's uid.
    pub(crate) async fn refusals(&self) -> Result<HashMap<String, String>, CallError> {
        let wanted = ListParams::default().fields("involvedObject.kind=Job,reason=FailedCreate");
        let events: Vec<Event> = self.list(self.requests::<core::Event>(), &wanted).await?;
        Ok(events
            .into_iter()
            .filter_map(|event| Some((event.involved_object.uid?, event.message)))
            .collect())
    }

    pub(crate) async fn create_job(&self, job: &Value, mode: Mode) -> Result<Job, CallError> {
        self.create(self.requests::<batch::Job>(), job, mode).await
    }

    pub(crate) async fn create_secret(&self, secret: &Value, mode: Mode) -> Result<(), CallError> {
        let secrets = self.requests::<core::Secret>();
        match self.create(secrets, secret, mode).await {
            Ok(NotUsed {}) | Err(CallError::Exists) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// With its pods and its Secret, which the API would otherwise leave behind.
    pub(crate) async fn delete_job(&self, name: &str) -> Result<(), CallError> {
        let jobs = self.requests::<batch::Job>();
        let request = jobs.delete(name, &DeleteParams::background());
        match self.call(request).await {
            Ok(NotUsed {}) | Err(CallError::Missing(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn requests<K: Resource<DynamicType = ()>>(&self) -> Request {
        let resource = ApiResource::erase::<K>(&());
        Request::new(Job::url_path(&resource, Some(&self.namespace)))
    }

    async fn list<T: DeserializeOwned>(
        &self,
        of: Request,
        wanted: &ListParams,
    ) -> Result<Vec<T>, CallError> {
        let list: List<T> = self.call(of.list(wanted)).await?;
        Ok(list.items.unwrap_or_default())
    }

    /// Strictly, so that a misspelt field of the template is refused rather than dropped.
    async fn create<T: DeserializeOwned>(
        &self,
        Request { url_path }: Request,
        body: &Value,
        mode: Mode,
    ) -> Result<T, CallError> {
        let mut url = format!("{url_path}?fieldManager=millrace&fieldValidation=Strict");
        if mode == Mode::DryRun {
            url += "&dryRun=All";
        }
        let request = http::Request::post(url)
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(body.to_string().into_bytes());
        self.call(request.map_err(RequestError::BuildRequest)).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        request: Result<http::Request<Vec<u8>>, RequestError>,
    ) -> Result<T, CallError> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let Ok(answer) = tokio::time::timeout(DEADLINE, self.client.request(request)).await else {
            let why = format!("no answer within {DEADLINE:?}");
            return Err(CallError::Unavailable(why));
        };
        Ok(answer?)
    }
}

type Connected = Result<Client, Box<dyn std::error::Error + Send + Sync>>;

/// `paths` is a list, as in `KUBECONFIG`.
async fn from_kubeconfig(paths: &Path) -> Connected {
    let mut merged = Kubeconfig::default();
    for file in std::env::split_paths(paths).filter(|file| !file.as_os_str().is_empty()) {
        merged = merged.merge(Kubeconfig::read_from(file)?)?;
    }
    client(Config::from_custom_kubeconfig(merged, &KubeConfigOptions::default()).await?)
}

fn in_cluster() -> Connected {
    client(Config::incluster()?)
}

fn client(mut config: Config) -> Connected {
    // The next round is the retry.
    config.default_retry = false;
    // An HTTPS_PROXY is meant for other hosts, and this client cannot use one.
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            let root = iter::successors(error.source(), |&cause| cause.source()).last();
            return Self::Unavailable(root.unwrap_or(&error).to_string());
        };
        let message = shorten(&status.message);
        // A full quota has the code and reason of any other refusal.
        let is_quota =
            message.contains("exceeded quota") || message.contains("status unknown for quota");
        match status.code {
            409 if status.is_already_exists() => Self::Exists,
            404 => Self::Missing(message),
            403 if is_quota => Self::Quota(message),
            400 | 403 | 413 | 422 => Self::Refused(message),
            _ => Self::Unavailable(message),
        }
    }
}

/// One line of bounded length, since it may be a container's own output.
pub(crate) fn shorten(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(MAX_MESSAGE_CHARS) {
        line.replace_range(end.., "…");
    }
    line
}
