//! Every call that millrace makes to Kubernetes. The chart's Role grants these and no others.

use std::{collections::HashMap, error::Error as _, iter, time::Duration};

use k8s_openapi::api::{batch::v1 as batch, core::v1 as core};
use kube::{
    Client, Config, Resource,
    api::{ApiResource, DeleteParams, ListParams, NotUsed, Object},
    config::{KubeConfigOptions, Kubeconfig},
    core::Request,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Settings, outcome::shorten};

/// Specs are never read, so they are not parsed.
pub(crate) type Job = Object<NotUsed, batch::JobStatus>;
pub(crate) type Pod = Object<NotUsed, core::PodStatus>;

const DEADLINE: Duration = Duration::from_secs(15);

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
            Some(path) => {
                let refuse = |problem| Error::Kubeconfig {
                    path: path.clone(),
                    problem,
                };
                let merged = std::env::split_paths(path)
                    .filter(|file| !file.as_os_str().is_empty())
                    .try_fold(Kubeconfig::default(), |all, file| {
                        all.merge(Kubeconfig::read_from(file)?)
                    })
                    .map_err(|error| refuse(error.to_string()))?;
                let config =
                    Config::from_custom_kubeconfig(merged, &KubeConfigOptions::default()).await;
                client(config.map_err(|error| refuse(error.to_string()))?).map_err(refuse)?
            }
            None => Config::incluster()
                .map_err(|error| error.to_string())
                .and_then(client)
                .map_err(Error::NotInCluster)?,
        };
        let namespace = settings
            .namespace
            .clone()
            .unwrap_or_else(|| client.default_namespace().to_owned());
        Ok(Self { client, namespace })
    }

    pub(crate) async fn jobs(&self, labels: &str) -> Result<Vec<Job>, CallError> {
        self.list(
            self.requests::<batch::Job>(),
            &ListParams::default().labels(labels),
        )
        .await
    }

    pub(crate) async fn pods(&self, labels: &str) -> Result<Vec<Pod>, CallError> {
        self.list(
            self.requests::<core::Pod>(),
            &ListParams::default().labels(labels),
        )
        .await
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
        match self
            .create(self.requests::<core::Secret>(), secret, mode)
            .await
        {
            Ok(NotUsed {}) | Err(CallError::Exists) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// With its pods and its Secret, which the API would otherwise leave behind.
    pub(crate) async fn delete_job(&self, name: &str) -> Result<(), CallError> {
        match self
            .call(
                self.requests::<batch::Job>()
                    .delete(name, &DeleteParams::background()),
            )
            .await
        {
            Ok(NotUsed {}) | Err(CallError::Missing(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn requests<K: Resource<DynamicType = ()>>(&self) -> Request {
        Request::new(Job::url_path(
            &ApiResource::erase::<K>(&()),
            Some(&self.namespace),
        ))
    }

    async fn list<T: DeserializeOwned>(
        &self,
        of: Request,
        wanted: &ListParams,
    ) -> Result<Vec<T>, CallError> {
        Ok(self
            .call::<List<T>>(of.list(wanted))
            .await?
            .items
            .unwrap_or_default())
    }

    /// Strictly, so that a misspelt field of the template is refused rather than dropped.
    async fn create<T: DeserializeOwned>(
        &self,
        of: Request,
        body: &Value,
        mode: Mode,
    ) -> Result<T, CallError> {
        let dry_run = if mode == Mode::DryRun {
            "&dryRun=All"
        } else {
            ""
        };
        let request = http::Request::post(format!(
            "{}?fieldManager=millrace&fieldValidation=Strict{dry_run}",
            of.url_path
        ))
        .header(http::header::CONTENT_TYPE, "application/json")
        .body(body.to_string().into_bytes());
        self.call(request.map_err(kube::core::request::Error::BuildRequest))
            .await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, CallError> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let answer = tokio::time::timeout(DEADLINE, self.client.request(request)).await;
        Ok(answer
            .map_err(|_| CallError::Unavailable(format!("no answer within {DEADLINE:?}")))??)
    }
}

fn client(mut config: Config) -> Result<Client, String> {
    // The next round is the retry. An HTTPS_PROXY is meant for other hosts, and this client cannot use one.
    (config.default_retry, config.proxy_url) = (false, None);
    Client::try_from(config).map_err(|error| error.to_string())
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            let root = iter::successors(error.source(), |&cause| cause.source()).last();
            return Self::Unavailable(root.map_or_else(|| error.to_string(), ToString::to_string));
        };
        let message = shorten(&status.message);
        match status.code {
            409 if status.is_already_exists() => Self::Exists,
            404 => Self::Missing(message),
            // A full quota has the code and reason of any other refusal.
            403 if message.contains("exceeded quota")
                || message.contains("status unknown for quota") =>
            {
                Self::Quota(message)
            }
            400 | 403 | 413 | 422 => Self::Refused(message),
            _ => Self::Unavailable(message),
        }
    }
}
