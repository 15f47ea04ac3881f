//! One round: look at the cluster, ask what is wanted, and close the gap.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures_util::{StreamExt, stream};
use kube::ResourceExt;
use millrace_contract::Failure;
use millrace_engine::{BoxFuture, Launch, LaunchState, Launcher};
use millrace_pipeline::ids::{ExecutorId, RunId};
use tokio::time::Instant;

use crate::{
    Error, Settings,
    api::{Api, CallError, Job, Mode, Pod},
    manifest::{self, EXECUTOR_LABEL, INSTALLATION_LABEL},
    outcome,
    template::Template,
};

const CALLS_AT_ONCE: usize = 8;

pub struct Cluster {
    api: Api,
    settings: Settings,
    template: Template,
    notes: Mutex<HashMap<ExecutorId, Notes>>,
}

/// What this server has seen of a launch. Losing it costs a repeated call and a later timeout, no more.
#[derive(Clone, Copy)]
struct Notes {
    /// On this process's own clock, so that the cluster's may be wrong.
    since: Instant,
    had_job: bool,
    has_secret: bool,
}

/// Jobs and their pods, by executor.
#[derive(Default)]
struct Sight {
    jobs: BTreeMap<ExecutorId, Job>,
    pods: BTreeMap<ExecutorId, Vec<Pod>>,
    refusals: HashMap<String, String>,
}

impl Cluster {
    /// Tries its calls without effect, so that a wrong template or a missing right shows now and not in a run.
    pub async fn connect(settings: Settings) -> Result<Self, Error> {
        let template = settings
            .template
            .as_deref()
            .map(Template::read)
            .transpose()?
            .unwrap_or_default();
        let cluster = Self {
            api: Api::new(&settings).await?,
            settings,
            template,
            notes: Mutex::default(),
        };
        cluster
            .check()
            .await
            .map_err(|(action, error)| Error::Check {
                action,
                namespace: cluster.api.namespace.clone(),
                problem: error.to_string(),
            })?;
        Ok(cluster)
    }

    async fn check(&self) -> Result<(), (&'static str, CallError)> {
        let judge = |action, result| match result {
            Ok(()) | Err(CallError::Quota(_)) => Ok(()),
            Err(error) => Err((action, error)),
        };
        judge("list Jobs", self.api.jobs(&self.ours()).await.map(drop))?;
        judge("list pods", self.api.pods(&self.ours()).await.map(drop))?;
        judge("list events", self.api.refusals().await.map(drop))?;
        let launch = Launch {
            executor: ExecutorId(Default::default()),
            token: "check".to_owned(),
            run: RunId(Default::default()),
            step: "check".to_owned(),
            resources: Default::default(),
            placement: Default::default(),
            image: None,
            exec: false,
            joined: false,
            pending: None,
        };
        let job = manifest::job(&launch, &self.settings, &self.template)
            .map_err(|failure| ("create a Job", CallError::Refused(failure.message)))?;
        judge(
            "create a Job",
            self.api.create_job(&job, Mode::DryRun).await.map(drop),
        )?;
        let secret = manifest::secret(&launch, &self.settings, "check");
        judge(
            "create a Secret",
            self.api.create_secret(&secret, Mode::DryRun).await,
        )?;
        judge(
            "delete a Job",
            self.api.delete_job(&manifest::name(&launch)).await,
        )
    }

    async fn round(&self, sight: &Sight, wanted: &[Launch]) -> BTreeMap<ExecutorId, LaunchState> {
        let ids: BTreeSet<_> = wanted.iter().map(|launch| launch.executor).collect();
        self.notes().retain(|id, _| ids.contains(id));

        // These go first, since they may hold the quota that the others need.
        let unwanted = sight
            .jobs
            .iter()
            .filter(|(id, job)| !ids.contains(id) && job.metadata.deletion_timestamp.is_none());
        let deletions: Vec<_> = unwanted.map(|(_, job)| self.delete(job)).collect();
        stream::iter(deletions)
            .buffer_unordered(CALLS_AT_ONCE)
            .count()
            .await;

        let states: Vec<_> = wanted
            .iter()
            .map(|launch| self.follow(launch, sight))
            .collect();
        stream::iter(states)
            .buffer_unordered(CALLS_AT_ONCE)
            .collect()
            .await
    }

    async fn look(&self, labels: &str) -> Result<Sight, CallError> {
        let mut sight = Sight::default();
        for job in self.api.jobs(labels).await? {
            sight
                .jobs
                .extend(executor(job.labels()).map(|id| (id, job)));
        }
        if sight.jobs.is_empty() {
            return Ok(sight);
        }
        for pod in self.api.pods(labels).await? {
            if let Some(id) = executor(pod.labels()) {
                sight.pods.entry(id).or_default().push(pod);
            }
        }
        if sight.jobs.keys().any(|id| !sight.pods.contains_key(id)) {
            sight.refusals = self.api.refusals().await?;
        }
        Ok(sight)
    }

    async fn delete(&self, job: &Job) {
        if let Err(error) = self.api.delete_job(&job.name_any()).await {
            tracing::warn!(
                "could not delete Job {}, and will try again: {error}",
                job.name_any()
            );
        }
    }

    async fn follow(&self, launch: &Launch, sight: &Sight) -> (ExecutorId, LaunchState) {
        let fresh = Notes {
            since: Instant::now(),
            had_job: false,
            has_secret: false,
        };
        let mut notes = self.notes().get(&launch.executor).copied().unwrap_or(fresh);
        let state = self
            .advance(launch, sight, &mut notes)
            .await
            .unwrap_or_else(|error| match error {
                CallError::Exists => outcome::awaiting_pod(),
                CallError::Quota(cause) => outcome::pending(format!("waits for quota: {cause}")),
                CallError::Refused(cause) | CallError::Missing(cause) if !launch.joined => {
                    LaunchState::Ended(Failure::bad_input(format!(
                        "Kubernetes refused the step's Job: {cause}"
                    )))
                }
                error => outcome::pending(format!(
                    "waits for Kubernetes, which is unavailable: {error}"
                )),
            });
        self.notes().insert(launch.executor, notes);
        let Settings {
            start_timeout,
            server_url,
            ..
        } = &self.settings;
        (
            launch.executor,
            outcome::of_start(
                state,
                launch.joined,
                notes.since.elapsed(),
                *start_timeout,
                server_url,
            ),
        )
    }

    async fn advance(
        &self,
        launch: &Launch,
        sight: &Sight,
        notes: &mut Notes,
    ) -> Result<LaunchState, CallError> {
        let id = launch.executor;
        if !sight.jobs.contains_key(&id) && !notes.had_job && !launch.joined {
            return self.create(launch, notes).await;
        }
        // A Job that is not in sight may be newer than the list, or have been made under another server URL.
        let second_look;
        let sight = if sight.jobs.contains_key(&id) {
            sight
        } else {
            second_look = self.look(&format!("{EXECUTOR_LABEL}={id}")).await?;
            &second_look
        };
        let Some(job) = sight.jobs.get(&id) else {
            return Ok(outcome::job_deleted(&manifest::name(launch)));
        };
        notes.had_job = true;
        let refusal = job
            .metadata
            .uid
            .as_ref()
            .and_then(|uid| sight.refusals.get(uid));
        let state = outcome::of_job(
            job,
            sight.pods.get(&id).map_or(&[], Vec::as_slice),
            refusal.map(String::as_str),
        );
        // Whoever created the Job may have died before its Secret.
        if matches!(state, LaunchState::Pending { .. }) && !notes.has_secret && !launch.joined {
            self.give_token(launch, job, notes).await?;
        }
        Ok(state)
    }

    async fn create(&self, launch: &Launch, notes: &mut Notes) -> Result<LaunchState, CallError> {
        let job = match manifest::job(launch, &self.settings, &self.template) {
            Ok(job) => job,
            Err(failure) => return Ok(LaunchState::Ended(failure)),
        };
        let created = self.api.create_job(&job, Mode::Real).await;
        notes.had_job = matches!(created, Ok(_) | Err(CallError::Exists));
        self.give_token(launch, &created?, notes).await?;
        Ok(outcome::awaiting_pod())
    }

    async fn give_token(
        &self,
        launch: &Launch,
        job: &Job,
        notes: &mut Notes,
    ) -> Result<(), CallError> {
        let secret = manifest::secret(launch, &self.settings, &job.uid().unwrap_or_default());
        self.api.create_secret(&secret, Mode::Real).await?;
        notes.has_secret = true;
        Ok(())
    }

    fn ours(&self) -> String {
        format!("{INSTALLATION_LABEL}={}", self.settings.installation())
    }

    fn notes(&self) -> MutexGuard<'_, HashMap<ExecutorId, Notes>> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Launcher for Cluster {
    fn reconcile<'a>(
        &'a self,
        wanted: &'a (dyn Fn() -> BoxFuture<'a, Option<Vec<Launch>>> + Send + Sync),
    ) -> BoxFuture<'a, Result<BTreeMap<ExecutorId, LaunchState>, String>> {
        Box::pin(async move {
            // In this order, a Job that another server has just made is either out of sight or known to be wanted.
            let sight = self
                .look(&self.ours())
                .await
                .map_err(|error| format!("Kubernetes is unavailable: {error}"))?;
            Ok(match wanted().await {
                Some(wanted) => self.round(&sight, &wanted).await,
                None => BTreeMap::new(),
            })
        })
    }
}

fn executor(labels: &BTreeMap<String, String>) -> Option<ExecutorId> {
    labels.get(EXECUTOR_LABEL)?.parse().ok()
}
